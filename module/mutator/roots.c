// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "mutator/roots.h"
#include "os/task.h"

/* A worklist of roots may take this much, and half of the memory in use. */
#define MIN_WORKLIST_BYTES	SZ_4M

/* A struct with slots counts as an array from this size, since it may have one in it. */
#define MIN_ARRAY_BYTES		64

/* An array without slots, up to this size, costs too little to be worth refusing. */
#define CHEAP_ARRAY_BYTES	SZ_4K

/* The offsets of an object's payload and of its end, or zeroes for no object. */
struct extent {
	unsigned long payload;
	unsigned long end;
};

void kgc_roots_init(struct kgc_roots *roots, struct kgc_heap *heap, struct kgc_pins *pins)
{
	roots->heap = heap;
	roots->pins = pins;
	kgc_worklist_init(&roots->noted);
}

void kgc_roots_destroy(struct kgc_roots *roots)
{
	kgc_worklist_empty(&roots->heap->chunks, &roots->noted);
}

void kgc_roots_learn_pointer_guard(struct kgc_roots *roots)
{
	u64 guard = kgc_task_pointer_guard();

	if (guard)
		WRITE_ONCE(roots->pointer_guard, guard);
}

static void flag_region(struct kgc_space *space, unsigned long offset)
{
	struct kgc_region *region = kgc_space_holder(space, offset);

	if (region)
		WRITE_ONCE(region->all_roots, true);
}

size_t kgc_roots_max_bytes(const struct kgc_roots *roots)
{
	return MIN_WORKLIST_BYTES + kgc_space_used(&roots->heap->space) / 2;
}

bool kgc_roots_add(struct kgc_roots *roots, struct kgc_worklist *to, const u64 *found, size_t count)
{
	struct kgc_space *space = &roots->heap->space;
	size_t i, done = kgc_worklist_add(&roots->heap->chunks, to, found, count,
					  kgc_roots_max_bytes(roots));

	/* A root may count for objects on either side of it. */
	for (i = done; i < count; i++) {
		flag_region(space, found[i] & KGC_ROOT_OFFSET);
		flag_region(space, (found[i] & KGC_ROOT_OFFSET) - KGC_ROUGH_BYTES);
		flag_region(space, (found[i] & KGC_ROOT_OFFSET) + KGC_ROUGH_BYTES);
	}
	return done == count;
}

static void note_chunk(void *arg, const u64 *found, size_t count)
{
	struct kgc_roots *roots = arg;

	kgc_roots_add(roots, &roots->noted, found, count);
}

void kgc_roots_note_all(struct kgc_roots *roots, const struct kgc_worklist *found)
{
	kgc_worklist_read(found, note_chunk, roots);
}

/* Whether to visit the object at @at for a sum with @flags that leads to the byte at @byte. */
static bool is_credible(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
			const struct kgc_region *region, unsigned long at, unsigned long byte,
			u64 flags)
{
	u64 header = READ_ONCE(*kgc_region_word(region, at));
	const struct kgc_type_info *type = kgc_types_get(&heap->types, kgc_header_type(header));
	size_t payload = kgc_header_payload(header, region->large);
	long index = byte + 1 - (at + KGC_HEADER_BYTES);
	unsigned int doubts = (flags & KGC_ROOT_DOUBTS) / KGC_ROOT_DOUBT;
	bool is_data = type && !type->nr_runs;

	/* Only arrays are indexed. This spares the nodes of lists and trees, which keep most. */
	if (!type || (!is_data && !type->element_bytes && payload < MIN_ARRAY_BYTES))
		return false;
	if (visitor->trust == KGC_TRUST_ALL)
		return true;
	if (doubts == 2)
		return is_data && index == payload;
	/* A loop's bound tends to lead to an end of its array. */
	if (!index || index == payload || (is_data && payload <= CHEAP_ARRAY_BYTES))
		return true;
	return visitor->trust == KGC_TRUST_LIKELY && (!doubts || (is_data && !region->large));
}

/* Visits the object that holds the byte at @offset, for @root. Returns where it lies. */
static struct extent visit_at(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
			      unsigned long offset, unsigned long root, u64 flags)
{
	struct kgc_region *region = kgc_space_holder(&heap->space, offset);
	unsigned long at = KGC_NO_OBJECT;

	if (region && visitor->wants(visitor->arg, region))
		at = kgc_region_find(region, offset - region->offset);
	if (at == KGC_NO_OBJECT)
		return (struct extent){};
	if (!flags || is_credible(heap, visitor, region, at, root - region->offset, flags))
		visitor->visit(visitor->arg, region, at);
	return (struct extent){ region->offset + at + KGC_HEADER_BYTES,
				region->offset + at + kgc_region_object_bytes(region, at) };
}

/* Vectorised code rounds its pointers, and advances them before it knows that it must. */
static void visit_around(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
			 unsigned long root)
{
	unsigned long offset = root - min_t(unsigned long, root, KGC_ROUGH_BYTES);

	visit_at(heap, visitor, root, root, 0);
	while (offset <= root + KGC_ROUGH_BYTES)
		offset = max(visit_at(heap, visitor, offset, root, KGC_ROOT_SUM).end,
			     offset + KGC_MIN_OBJECT_BYTES);
}

/*
 * A loop may count from an element or two before its array, so a root also counts for the
 * objects that begin just after it. A sum reaches no further than their header, and a
 * word that looks like a plain pointer no further than the smallest object.
 */
static void visit_root(struct kgc_heap *heap, const struct kgc_root_visitor *visitor, u64 root)
{
	unsigned long offset = root & KGC_ROOT_OFFSET;
	u64 flags = root & ~KGC_ROOT_OFFSET;
	struct extent found = visit_at(heap, visitor, offset, offset, flags);
	size_t ahead, reach = flags ? KGC_HEADER_BYTES : KGC_LOOK_AHEAD_BYTES;

	if (!flags && found.payload == ALIGN_DOWN(offset + 1, KGC_WORD_BYTES)) {
		reach = KGC_MIN_OBJECT_BYTES;
		flags = KGC_ROOT_DOUBT;
	}
	for (ahead = KGC_HEADER_BYTES; ahead <= reach; ahead *= 2)
		if (offset + ahead >= found.end)
			found = visit_at(heap, visitor, offset + ahead, offset,
					 flags | KGC_ROOT_SUM);
}

static void visit_flagged_regions(struct kgc_heap *heap, const struct kgc_root_visitor *visitor)
{
	struct kgc_region *region;
	unsigned long index, at;
	size_t bytes;

	kgc_for_each_region(&heap->space, region, index) {
		if (!READ_ONCE(region->all_roots))
			continue;
		WRITE_ONCE(region->all_roots, false);
		if (visitor->wants(visitor->arg, region))
			kgc_for_each_object(region, at, bytes)
				visitor->visit(visitor->arg, region, at);
		cond_resched();
	}
}

void kgc_roots_visit(struct kgc_heap *heap, struct kgc_worklist *found,
		     const struct kgc_root_visitor *visitor)
{
	u64 batch[KGC_ROOT_BATCH];
	size_t count;

	while (!kgc_heap_error(heap) &&
	       (count = kgc_worklist_take(&heap->chunks, found, batch, KGC_ROOT_BATCH))) {
		while (count--) {
			u64 root = batch[count];

			if (visitor->source)
				*visitor->source = (root & KGC_ROOT_SOURCES) / KGC_ROOT_SOURCE;
			if (root & KGC_ROOT_ROUGH)
				visit_around(heap, visitor, root & KGC_ROOT_OFFSET);
			else
				visit_root(heap, visitor, root & ~KGC_ROOT_SOURCES);
		}
		cond_resched();
	}
}

void kgc_roots_drain(struct kgc_roots *roots, const struct kgc_root_visitor *visitor)
{
	kgc_roots_visit(roots->heap, &roots->noted, visitor);
	if (visitor->source)
		*visitor->source = KGC_SOURCE_UNKNOWN;
	visit_flagged_regions(roots->heap, visitor);
}

void kgc_roots_visit_pins(struct kgc_roots *roots, const struct kgc_root_visitor *visitor)
{
	unsigned long offset;

	for (offset = 0; !kgc_heap_error(roots->heap) && kgc_pins_find(roots->pins, &offset);
	     offset += KGC_WORD_BYTES) {
		visit_at(roots->heap, visitor, offset, offset, 0);
		cond_resched();
	}
}
