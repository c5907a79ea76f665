/* SPDX-License-Identifier: MIT */
/*
 * KGC_VALUE slots: a 64-bit word that is a tagged reference or an immediate, as
 * the heap's tagging decides. A tagged reference is an object's address with the
 * program's own bits in the top 16 and the low 3. In a local it keeps its object
 * as a pointer does.
 */
#ifndef KGC_VALUE_H
#define KGC_VALUE_H

#include "alloc.h"
#include "slot.h"

/**
 * KGC_LOW_TAGS() - a &struct kgc_tagging for tags in the low three bits
 * @set: Bit i is set if words with tag i are references. For "odd words are
 *	integers, the rest are pointers" it is 0x55.
 */
#define KGC_LOW_TAGS(set)		{ 0, 0, (set), { 0, 0, 0 } }

/**
 * KGC_HIGH_TAGS() - a &struct kgc_tagging for NaN boxing
 * @mask: Selects among a word's top 16 bits, as a 16-bit number.
 * @bits: What those are in a reference.
 */
#define KGC_HIGH_TAGS(mask, bits)	{ (mask), (bits), 0xff, { 0, 0, 0 } }

KGC__DEFINE(kgc__values_type, "values", 0, 8, { 0, 1, KGC_SLOT_VALUE });

/**
 * kgc_new_values() - allocate an array of %KGC_VALUE slots, each holding 0
 * @count: Their number.
 *
 * Return: As for kgc_new().
 */
KGC__FAST KGC_VALUE *kgc_new_values(size_t count)
{
	return (KGC_VALUE *)kgc_new_flex(&kgc__values_type, count);
}

/**
 * DOC: KGC_TAGGING
 *
 * A program that knows its tagging when it is compiled may define KGC_TAGGING as
 * its initialiser before including <kgc.h>. Loads and stores then test constants
 * instead of reading the heap's tagging, which must be the same.
 */
KGC__FAST struct kgc_tagging kgc__tagging(const struct kgc_thread_block *self)
{
#ifdef KGC_TAGGING
	const struct kgc_tagging tagging = KGC_TAGGING;

	(void)self;
	return tagging;
#else
	return self->tagging;
#endif
}

/* True of a bare tag too, which has no colours to strip. */
KGC__FAST bool kgc__has_ref_tags(const struct kgc_thread_block *self, uint64_t word)
{
	struct kgc_tagging tagging = kgc__tagging(self);

	return ((word >> 48) & tagging.high_mask) == tagging.high_bits &&
	       (tagging.low_tags >> (word & 7) & 1);
}

KGC__FAST bool kgc__is_value_ref(const struct kgc_thread_block *self, uint64_t word)
{
	return kgc__has_ref_tags(self, word) && (word & KGC_REF_BITS);
}

/* Like kgc__load(), it reads the limit last. */
KGC__FAST uint64_t kgc__load_value(struct kgc__cell *slot)
{
	struct kgc_thread_block *self = kgc__self;
	uint64_t word = KGC__READ(slot->word);
	uint64_t address = 0;

	if (kgc__has_ref_tags(self, word)) {
		word &= self->load_mask;
		address = word & KGC_REF_BITS;
	}
	word = kgc__address(kgc__pointer(word));
	/* Model: snapshot. */
	KGC__BARRIER();
	if (KGC__UNLIKELY(address >= KGC__READ(self->load_limit)))
		return kgc__load_slow(slot, true);
	return word;
}

KGC__FAST void kgc__check_tagging(void)
{
#if defined(KGC_DEBUG) && defined(KGC_TAGGING)
	const struct kgc_tagging tagging = KGC_TAGGING;

	if (memcmp(&tagging, &kgc__self->tagging, sizeof(tagging))) {
		fputs("kgc: KGC_TAGGING is not the tagging that kgc_init() was given\n", stderr);
		abort();
	}
#endif
}

/* As kgc__store(), but an immediate dirties no card. */
KGC__FAST void kgc__store_value(struct kgc__cell *slot, uint64_t word)
{
	struct kgc_thread_block *self;
	uint64_t offset;

	kgc__check_store(slot, word, KGC_SLOT_VALUE);
	kgc__check_tagging();
	self = kgc__begin();
	offset = kgc__address(slot) - self->base;
	if (KGC__UNLIKELY(offset >= KGC__READ(self->store_limit) ||
			  (KGC__READ(slot->word) & self->log_mask))) {
		kgc__end(self);
		kgc__store_slow(slot, word, KGC_SLOT_VALUE);
		return;
	}
	if (kgc__is_value_ref(self, word))
		kgc__commit(self, slot, offset, word | self->good_colours);
	else
		/* It publishes as kgc__commit() does. Litmus: store_load. */
		__atomic_store_n(&slot->word, word, __ATOMIC_RELEASE);
	kgc__end(self);
}

/**
 * kgc_load_value() - read a tagged slot
 * @slot: The slot.
 *
 * Return: The word that was stored, with the object's present address.
 */
KGC__FAST uint64_t kgc_load_value(const KGC_VALUE *slot)
{
	return kgc__load_value(KGC__CELL(slot, KGC_SLOT_VALUE));
}

/**
 * kgc_store_value() - write a tagged slot
 * @slot: The slot, in a heap object.
 * @value: An immediate, or a tagged reference to the start of a heap object.
 */
KGC__FAST void kgc_store_value(KGC_VALUE *slot, uint64_t value)
{
	kgc__store_value(KGC__CELL(slot, KGC_SLOT_VALUE), value);
}

/**
 * kgc_cas_value() - kgc_cas() for a tagged slot
 * @slot: The slot.
 * @expected: The word that it must hold, tags included.
 * @desired: What to store then.
 *
 * Return: Whether it stored.
 */
KGC__FAST bool kgc_cas_value(KGC_VALUE *slot, uint64_t expected, uint64_t desired)
{
	return kgc__cas(KGC__CELL(slot, KGC_SLOT_VALUE), expected, desired, KGC_SLOT_VALUE);
}

/**
 * kgc_exchange_value() - kgc_exchange() for a tagged slot
 * @slot: The slot.
 * @value: What to store.
 *
 * Return: The word that the slot held.
 */
KGC__FAST uint64_t kgc_exchange_value(KGC_VALUE *slot, uint64_t value)
{
	return kgc__swap(KGC__CELL(slot, KGC_SLOT_VALUE), NULL, value, KGC_SLOT_VALUE);
}

#endif /* KGC_VALUE_H */
