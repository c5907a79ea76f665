// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/sched.h>

#include "mark/marker.h"
#include "mark/survey.h"
#include "os/kthread.h"

/* The pool is tended and the CPU offered after this many bytes of objects, as by a marker. */
#define BUDGET_BYTES	SZ_32K

/* This many fresh objects wait without a lock, which is enough for lists and trees. */
#define NEAR_OBJECTS	64

/**
 * struct survey - one pass
 * @heap: The heap.
 * @pool: Its pool.
 * @pen: Where the records go.
 * @payload: The kernel's view of the present object.
 * @has_variables: That is an array of the slots of KGC_ROOT() variables.
 * @work: The bytes that have been read since the last rest.
 * @nr_near: The length of @near.
 * @near: Fresh objects that have been reached, and not yet written.
 * @far: More of them. Each is there once, so this takes at most half of what they do.
 */
struct survey {
	struct kgc_heap *heap;
	struct kgc_pool *pool;
	struct kgc_pen *pen;
	const u64 *payload;
	bool has_variables;
	size_t work;
	size_t nr_near;
	u64 near[NEAR_OBJECTS];
	struct kgc_worklist far;
};

/* Returns whether to go on. */
static bool spend(struct survey *survey, size_t bytes)
{
	survey->work += bytes;
	if (unlikely(survey->work >= BUDGET_BYTES)) {
		survey->work = 0;
		kgc_pool_tend(survey->pool);
		kgc_kthread_pause();
		if (kgc_heap_error(survey->heap))
			kgc_pen_fail(survey->pen, kgc_heap_error(survey->heap));
	}
	return !survey->pen->stopped;
}

static noinline void reach_fresh(struct survey *survey, struct kgc_region *region,
				 unsigned long object)
{
	__set_bit((object - region->offset) / KGC_WORD_BYTES, region->marks);
	if (survey->nr_near == NEAR_OBJECTS) {
		if (kgc_worklist_add(&survey->heap->chunks, &survey->far, survey->near,
				     NEAR_OBJECTS, SIZE_MAX) != NEAR_OBJECTS)
			kgc_pen_fail(survey->pen, -ENOMEM);
		survey->nr_near = 0;
	}
	survey->near[survey->nr_near++] = object;
}

/*
 * Returns whether the reference @word leads to an @object that has or will have a record. A fresh
 * one gets that if it is to be @followed.
 */
static __always_inline bool reach(struct survey *survey, u64 word, bool followed,
				  unsigned long *object)
{
	struct kgc_region *region = kgc_resolve(survey->heap, kgc_ref_in(word), object);

	if (unlikely(!region))
		return false;
	if (likely(kgc_is_marked(region, *object)))
		return true;
	if (!region->fresh || !followed)
		return false;
	reach_fresh(survey, region, *object);
	return true;
}

/* The slot's address dependency pairs with the release in kgc__commit(). Litmus: store_load. */
static __always_inline void write_slot(struct survey *survey, size_t index, u32 kind)
{
	bool tagged = kind == KGC_SLOT_VALUE || kind == KGC_SLOT_DEPENDENT_VALUE;
	const u64 *slot = survey->payload + index;
	struct kgc_pen *pen = survey->pen;
	u64 word = READ_ONCE(*slot);
	unsigned long object, key;

	if (!word || (tagged && !kgc_is_tagged_ref(&survey->heap->tagging, word)) ||
	    !reach(survey, word, kind != KGC_SLOT_WEAK, &object))
		return;
	if (unlikely(survey->has_variables)) {
		kgc_pen_record(pen, KGC_RECORD_VARIABLE, object,
			       READ_ONCE(slot[-1]) & KGC_REF_BITS);
		return;
	}
	kgc_pen_record(pen, kind < KGC_SLOT_WEAK ? KGC_RECORD_EDGE : KGC_RECORD_WEAK_EDGE, object,
		       index);
	/* The type guarantees that the word before a dependent slot is its key. */
	word = unlikely(kind > KGC_SLOT_WEAK) ? READ_ONCE(slot[-1]) : 0;
	if (word && reach(survey, word, true, &key))
		kgc_pen_record(pen, KGC_RECORD_KEYED, object, key / KGC_WORD_BYTES);
}

static __always_inline void write_run(void *survey, size_t start, size_t end, u32 kind)
{
	for (; start < end; start += KGC_WORD_BYTES)
		write_slot(survey, start / KGC_WORD_BYTES, kind);
}

/* See <kgc/roots.h>. Each slot of such a type has a word before it. */
static bool holds_variables(const struct kgc_type_info *type)
{
	return type->element_bytes == 3 * KGC_WORD_BYTES && !type->fixed_bytes &&
	       type->nr_runs == 1 && type->runs[0].offset == KGC_WORD_BYTES &&
	       !strcmp(type->name, "kgc roots");
}

static void write_object(struct survey *survey, const struct kgc_region *region, unsigned long at)
{
	u64 header = READ_ONCE(*kgc_region_word(region, at));
	const struct kgc_type_info *type = kgc_types_get(&survey->heap->types,
							 kgc_header_type(header));
	size_t length = ALIGN_DOWN(kgc_header_payload(header, region->large), KGC_WORD_BYTES);
	size_t from, to, bytes = kgc_region_fit(region, at, header);

	if (unlikely(!bytes || !type)) {
		kgc_pen_fail(survey->pen, -EIO);
		return;
	}
	kgc_pen_record(survey->pen, KGC_RECORD_OBJECT, region->offset + at,
		       type->id | bytes / KGC_WORD_BYTES << KGC_RECORD_TYPE_BITS);
	survey->payload = kgc_region_word(region, at + KGC_HEADER_BYTES);
	survey->has_variables = holds_variables(type);
	if (type->nr_runs == type->nr_fixed_runs)
		length = type->nr_runs ? min_t(size_t, length, ALIGN_DOWN(type->fixed_bytes,
									  KGC_WORD_BYTES)) : 0;
	for (from = 0; from < length; from = to) {
		to = min(length, from + KGC_TASK_SLICE_BYTES);
		kgc_type_visit(type, from, to, survey, write_run);
		if (!spend(survey, to - from))
			return;
	}
}

/* This ends, since each object comes once and no memory is freed for more meanwhile. */
static void write_fresh(struct survey *survey)
{
	struct kgc_heap *heap = survey->heap;

	while (survey->nr_near && spend(survey, KGC_MIN_OBJECT_BYTES)) {
		unsigned long object = survey->near[--survey->nr_near];
		struct kgc_region *region = kgc_space_region(&heap->space, object);

		write_object(survey, region, object - region->offset);
		if (!survey->nr_near)
			survey->nr_near = kgc_worklist_take(&heap->chunks, &survey->far,
							    survey->near, NEAR_OBJECTS / 2);
	}
}

static void write_region(struct survey *survey, const struct kgc_region *region)
{
	unsigned long bit;

	for_each_set_bit(bit, region->marks, region->nr_starts) {
		if (!spend(survey, KGC_MIN_OBJECT_BYTES))
			return;
		write_object(survey, region, bit * KGC_WORD_BYTES);
		if (unlikely(survey->nr_near))
			write_fresh(survey);
	}
}

/* Writes @text with its NUL, and then as many more as fill a record. */
static void write_text(struct kgc_pen *pen, const char *text)
{
	u64 word;
	int i;

	do {
		word = KGC_RECORD_TEXT;
		for (i = 1; i <= KGC_RECORD_TEXT_BYTES && *text; i++)
			word |= (u64)(u8)*text++ << i * BITS_PER_BYTE;
		kgc_pen_put(pen, word);
	} while (i > KGC_RECORD_TEXT_BYTES);
}

static void write_types(struct survey *survey)
{
	const struct kgc_type_info *type;
	u32 id;

	for (id = 1; (type = kgc_types_get(&survey->heap->types, id)); id++) {
		if (!spend(survey, KGC_MAX_FIELD_BYTES))
			return;
		kgc_pen_record(survey->pen, KGC_RECORD_TYPE,
			       (unsigned long)type->element_bytes * KGC_WORD_BYTES,
			       id | (u64)type->fixed_bytes << KGC_RECORD_TYPE_BITS);
		write_text(survey->pen, type->name);
		write_text(survey->pen, type->fields ?: "");
	}
}

void kgc_survey_objects(struct kgc_pool *pool, struct kgc_pen *pen)
{
	struct survey survey = { .heap = pool->heap, .pool = pool, .pen = pen };
	struct kgc_heap *heap = pool->heap;
	struct kgc_region *region;
	unsigned long index;

	BUILD_BUG_ON(BIT_ULL(KGC_TASK_SLICE_SHIFT) / KGC_WORD_BYTES - 1 > KGC_RECORD_PLACE_MASK);
	kgc_worklist_init(&survey.far);
	kgc_for_each_region(&heap->space, region, index)
		if (!region->fresh)
			write_region(&survey, region);
	kgc_worklist_empty(&heap->chunks, &survey.far);
	kgc_for_each_region(&heap->space, region, index) {
		if (region->fresh)
			bitmap_zero(region->marks, region->nr_starts);
		cond_resched();
	}
	write_types(&survey);
}

static void write_address(struct survey *survey, const struct kgc_region *region, unsigned long at,
			  u32 type)
{
	kgc_addr_t address = kgc_object_address(&survey->heap->space.layout, region->offset + at);

	if (!type || type == kgc_header_type(READ_ONCE(*kgc_region_word(region, at))))
		kgc_pen_put(survey->pen, kgc_addr_bits(address));
}

void kgc_survey_addresses(struct kgc_pool *pool, struct kgc_pen *pen, u32 type)
{
	struct survey survey = { .heap = pool->heap, .pool = pool, .pen = pen };
	struct kgc_space *space = &pool->heap->space;
	struct kgc_region *region;
	unsigned long index, bit;

	kgc_for_each_region(space, region, index) {
		if (region->fresh)
			continue;
		for_each_set_bit(bit, region->marks, region->nr_starts) {
			if (!spend(&survey, KGC_MIN_OBJECT_BYTES))
				return;
			write_address(&survey, region, bit * KGC_WORD_BYTES, type);
		}
	}
}
