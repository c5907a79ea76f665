/* SPDX-License-Identifier: MIT */
/*
 * Copying many slots at once. While nothing is being marked, a slot's word is good in any other
 * slot whose card is dirty, so they go as raw words. Otherwise each is loaded and stored.
 */
#ifndef KGC_COPY_H
#define KGC_COPY_H

#include "weak.h"

/* One barrier copies this much, which takes a fraction of a microsecond. */
#define KGC__COPY_BYTES		4096

/* Two words. Neither is ever torn, which memmove() does not promise. */
typedef uint64_t kgc__pair __attribute__((vector_size(16), aligned(8), may_alias));

KGC__FAST void kgc__move_pair(uint64_t to, uint64_t from)
{
	kgc__pair pair = *(const kgc__pair *)(uintptr_t)from;

	/* Or the compiler would make a memmove() of the loop. */
#ifdef __x86_64__
	__asm__("" : "+x"(pair));
#else
	__asm__("" : "+w"(pair));
#endif
	*(kgc__pair *)(uintptr_t)to = pair;
}

/* @bytes is a multiple of 8. */
KGC__FAST void kgc__move_words(uint64_t to, uint64_t from, size_t bytes)
{
	uint64_t step = to <= from ? 16 : -(uint64_t)16;
	size_t odd = to <= from ? bytes - 8 : 0;
	size_t at = to <= from ? 0 : bytes - 16;
	size_t pairs = bytes / 16;

	for (; pairs >= 2; pairs -= 2, at += 2 * step) {
		kgc__move_pair(to + at, from + at);
		kgc__move_pair(to + at + step, from + at + step);
	}
	if (pairs)
		kgc__move_pair(to + at, from + at);
	if (bytes & 8)
		KGC__WRITE(kgc__cell_at(to + odd)->word, KGC__READ(kgc__cell_at(from + odd)->word));
}

/* For up to %KGC__COPY_BYTES of whole words. Returns false, having done nothing, if it may not. */
KGC__SLOW bool kgc__copy_raw(void *to, const void *from, size_t bytes)
{
	struct kgc_thread_block *self = kgc__begin();
	uint64_t offset = kgc__address(to) - self->base;
	uint64_t card, limit = KGC__READ(self->store_limit);
	bool may = offset < limit && bytes <= limit - offset && !self->log_mask;

#ifdef KGC_DEBUG
	may = false;
#endif
	if (may) {
		for (card = offset >> KGC_CARD_SHIFT << KGC_CARD_SHIFT; card < offset + bytes;
		     card += 1 << KGC_CARD_SHIFT)
			kgc__dirty_card(self, card);
		/* It publishes as kgc__commit() does. Litmus: bulk_copy. */
		__atomic_thread_fence(__ATOMIC_RELEASE);
		kgc__move_words(kgc__address(to), kgc__address(from), bytes);
	}
	kgc__end(self);
	kgc_keep_alive(to);
	kgc_keep_alive(from);
	return may;
}

/* A @kind of 0 is data. */
static inline void kgc__copy_word(struct kgc__cell *to, struct kgc__cell *from, uint32_t kind)
{
	if (!kind)
		KGC__WRITE(to->word, KGC__READ(from->word));
	else if (kind == KGC_SLOT_REF)
		kgc__store(to, kgc__address(kgc__load(from)), kind);
	else if (kind == KGC_SLOT_VALUE)
		kgc__store(to, kgc__load_value(from), kind);
	else if (kind == KGC_SLOT_WEAK)
		kgc__store(to, kgc__address(kgc__load_weak(from)), kind);
	else
		kgc__store_dependent(to, kgc__load_dependent(from, kind), kind);
}

/* Where the slots are in a stretch that has a fixed part and then elements. */
struct kgc__shape {
	const struct kgc_slot_run *runs;
	uint32_t nr_runs;
	size_t fixed_bytes;
	size_t element_bytes;
};

KGC__FAST uint32_t kgc__kind_at(const struct kgc__shape *shape, size_t at)
{
	const struct kgc_slot_run *run;

	if (at >= shape->fixed_bytes && shape->element_bytes)
		at = shape->fixed_bytes + (shape->element_bytes == 8 ? 0 :
					   (at - shape->fixed_bytes) % shape->element_bytes);
	for (run = shape->runs; run < shape->runs + shape->nr_runs; run++)
		if (at - run->offset < (size_t)run->count * 8)
			return run->kind;
	return 0;
}

/* As memmove(). The collector may be reading the slots, so they never hold raw bytes. */
KGC__SLOW void kgc__copy_shaped(const struct kgc__shape *shape, void *to, const void *from,
				size_t bytes)
{
	bool upwards = kgc__address(to) <= kgc__address(from) ||
		       kgc__address(to) - kgc__address(from) >= bytes;
	size_t done, piece, i, whole = bytes & ~(size_t)7;
	uint32_t slots = 0;

	for (i = 0; i < shape->nr_runs; i++)
		slots |= shape->runs[i].count;
	if (!slots && bytes)
		memmove(to, from, bytes);
	for (done = 0; slots && done < whole; done += piece) {
		size_t start;

		piece = whole - done < KGC__COPY_BYTES ? whole - done : KGC__COPY_BYTES;
		start = upwards ? done : whole - done - piece;
		if (kgc__copy_raw((char *)to + start, (const char *)from + start, piece))
			continue;
		for (i = 0; i < piece; i += 8) {
			size_t at = start + (upwards ? i : piece - 8 - i);

			kgc__copy_word(kgc__cell_at(kgc__address(to) + at),
				       kgc__cell_at(kgc__address(from) + at),
				       kgc__kind_at(shape, at));
		}
	}
	/* Only a tail without slots can end in part of a word. */
	if (slots && whole < bytes)
		memcpy((char *)to + whole, (const char *)from + whole, bytes - whole);
	kgc_keep_alive(to);
	kgc_keep_alive(from);
}

/**
 * kgc_copy() - copy structs that contain slots, as memmove() would but must not
 * @type: The layout of one struct, from KGC_DEFINE_TYPE().
 * @to: Where the first goes, in a heap object.
 * @from: Where it is, in a heap object. The two ranges may overlap.
 * @count: How many.
 */
static inline void kgc_copy(const struct kgc_type *type, void *to, const void *from, size_t count)
{
	const struct kgc__shape shape = { type->runs, type->nr_runs, 0, type->fixed_bytes };

	kgc__copy_shaped(&shape, to, from, count * type->fixed_bytes);
}

static inline void kgc__copy_slots(void *to, const void *from, size_t count, uint32_t kind)
{
	const struct kgc_slot_run run = { 0, 1, kind };
	const struct kgc__shape shape = { &run, 1, 0, 8 };

	kgc__copy_shaped(&shape, to, from, count * 8);
}

/**
 * kgc_copy_refs() - the same for slots alone
 * @to: The address of the first KGC_REF() to write.
 * @from: The address of the first to read. The two ranges may overlap.
 * @count: How many.
 */
#define kgc_copy_refs(to, from, count) \
	kgc__copy_slots(KGC__REF(to), KGC__REF(from), count, KGC_SLOT_REF)

/**
 * kgc_copy_values() - kgc_copy_refs() for tagged slots
 * @to: The first slot to write.
 * @from: The first to read. The two ranges may overlap.
 * @count: How many.
 */
static inline void kgc_copy_values(KGC_VALUE *to, const KGC_VALUE *from, size_t count)
{
	kgc__copy_slots(KGC__CELL(to, KGC_SLOT_VALUE), from, count, KGC_SLOT_VALUE);
}

#endif /* KGC_COPY_H */
