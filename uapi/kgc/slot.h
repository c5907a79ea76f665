/* SPDX-License-Identifier: MIT */
/*
 * Loads and stores of KGC_REF() slots.
 */
#ifndef KGC_SLOT_H
#define KGC_SLOT_H

#include "type.h"
#include "write.h"

/*
 * Needs no busy flag, because the limit is read last. A thread that the kernel
 * answered for before that read is armed and starts over. After it, the object
 * is in a register, where the kernel finds it.
 */
KGC__FAST void *kgc__load(struct kgc__cell *slot)
{
	struct kgc_thread_block *self = kgc__self;
	uint64_t word;
	bool slow;

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
	/*
	 * Compilers will not fold atomic loads into these instructions. Given
	 * one statement with both outputs, gcc adds a move.
	 */
	__asm__ __volatile__("mov {%1, %0|%0, %1}\n\tand {%2, %0|%0, %2}"
			     : "=&r"(word) : "m"(slot->word), "m"(self->load_mask));
	__asm__ __volatile__("cmp {%2, %1|%1, %2}"
			     : "=@ccae"(slow) : "r"(word), "m"(self->load_limit));
#else
	word = KGC__READ(slot->word);
	word = kgc__address(kgc__pointer(word & self->load_mask));
	/* Model: snapshot. */
	KGC__BARRIER();
	slow = word >= KGC__READ(self->load_limit);
#endif
	if (KGC__UNLIKELY(slow))
		word = kgc__load_slow(slot, false);
	return kgc__pointer(word);
}

#define KGC__REF(slot)		KGC__CELL(slot, KGC_SLOT_REF)

/* @pointer as a word. The comparison draws a diagnostic if its type is not the slot's. */
#define KGC__WORD(slot, pointer) \
	((void)sizeof((slot)->kgc__target == (pointer)), kgc__address(pointer))

/**
 * kgc_load() - read a slot
 * @slot: The address of a KGC_REF().
 *
 * Return: A plain, typed pointer or NULL. It stays good for as long as this
 * thread keeps it in its locals.
 */
#define kgc_load(slot)		KGC__TYPED(slot, kgc__load(KGC__REF(slot)))

/**
 * kgc_store() - write a slot
 * @slot: The address of a KGC_REF() in a heap object.
 * @object: NULL or the start of a heap object.
 *
 * A thread that loads the object from the slot sees everything written to it
 * before the store.
 */
#define kgc_store(slot, object)	kgc__store(KGC__REF(slot), KGC__WORD(slot, object), KGC_SLOT_REF)

KGC__FAST bool kgc__cas(struct kgc__cell *slot, uint64_t expected, uint64_t desired, uint32_t kind)
{
	return kgc__swap(slot, &expected, desired, kind) == expected;
}

/**
 * kgc_cas() - compare and swap a slot
 * @slot: The address of a KGC_REF() in a heap object.
 * @expected: The object that it must hold, or NULL.
 * @desired: What to store then.
 *
 * Return: Whether it stored, which is sequentially consistent. It fails only if
 * the slot held another object.
 */
#define kgc_cas(slot, expected, desired) \
	kgc__cas(KGC__REF(slot), KGC__WORD(slot, expected), KGC__WORD(slot, desired), KGC_SLOT_REF)

KGC__FAST void *kgc__exchange(struct kgc__cell *slot, uint64_t desired)
{
	return kgc__pointer(kgc__swap(slot, NULL, desired, KGC_SLOT_REF));
}

/**
 * kgc_exchange() - store to a slot and return what it held, in one atomic step
 * @slot: The address of a KGC_REF() in a heap object.
 * @object: What to store.
 *
 * Return: The object that the slot held, or NULL.
 */
#define kgc_exchange(slot, object) \
	KGC__TYPED(slot, kgc__exchange(KGC__REF(slot), KGC__WORD(slot, object)))

#endif /* KGC_SLOT_H */
