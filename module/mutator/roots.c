// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "mutator/member.h"
#include "os/task.h"

/* A worklist of roots may take this much, and half of the memory in use. */
#define MIN_WORKLIST_BYTES	SZ_4M

/* A struct with slots counts as an array from this size, since it may have one in it. */
#define MIN_ARRAY_BYTES		64

/* An array without slots, up to this size, costs too little to be worth refusing. */
#define CHEAP_ARRAY_BYTES	SZ_4K

/* This many batches of roots take some tens of microseconds to visit. */
#define BATCHES_PER_STEP	8

/* The offsets of an object's payload and of its end, or zeroes for no object. */
struct extent {
	unsigned long payload;
	unsigned long end;
};

/* A line is as many words as a mask has bits. A range's sums crowd around a few bases. */
#define LINE_BYTES		(BITS_PER_LONG * KGC_WORD_BYTES)
#define LINES			8

/**
 * struct visit - one pass over some roots
 * @heap: The heap.
 * @visitor: What to do with them.
 * @lines: The latest lines of the heap that the pass has come to.
 * @lines.number: Which it is.
 * @lines.settled: The words at which another sum would change nothing. Their object has
 *	been visited or is no array, or there is none.
 */
struct visit {
	struct kgc_heap *heap;
	const struct kgc_root_visitor *visitor;
	struct {
		unsigned long number;
		unsigned long settled;
	} lines[LINES];
};

void kgc_roots_init(struct kgc_roots *roots, struct kgc_heap *heap, struct kgc_members *members)
{
	roots->heap = heap;
	roots->members = members;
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

static unsigned long byte_before(const struct kgc_roots *roots, u64 address)
{
	return kgc_offset_of(&roots->heap->space.layout, kgc_addr_in(address)) - 1;
}

int kgc_roots_anchor(struct kgc_roots *roots, __u64 *address)
{
	if (*address && !kgc_space_holder(&roots->heap->space, byte_before(roots, *address)))
		return -EINVAL;
	*address = cmpxchg(&roots->anchor, 0, *address) ?: *address;
	return 0;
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

static bool is_settled(const struct visit *visit, unsigned long offset)
{
	unsigned long number = offset / LINE_BYTES;

	return visit->lines[number % LINES].number == number &&
	       (visit->lines[number % LINES].settled & BIT(offset % LINE_BYTES / KGC_WORD_BYTES));
}

/* Settles the words of [@start, @end) that are in the line of @offset, which is among them. */
static void settle(struct visit *visit, unsigned long offset, unsigned long start,
		   unsigned long end)
{
	unsigned long number = offset / LINE_BYTES, line = number * LINE_BYTES;
	unsigned long first = (max(start, line) - line) / KGC_WORD_BYTES;
	unsigned long last = (min(end, line + LINE_BYTES) - 1 - line) / KGC_WORD_BYTES;
	unsigned long mask = (~0UL << first) & (~0UL >> (BITS_PER_LONG - 1 - last));

	if (visit->lines[number % LINES].number != number)
		visit->lines[number % LINES].settled = 0;
	visit->lines[number % LINES].number = number;
	visit->lines[number % LINES].settled |= mask;
}

/* Only arrays are indexed. This spares the nodes of lists and trees, which keep the most. */
static bool is_array(const struct kgc_type_info *type, size_t payload)
{
	return type && (!type->nr_runs || type->element_bytes || payload >= MIN_ARRAY_BYTES);
}

/* Whether a sum with @flags counts for an array, if it leads @index bytes into its @payload. */
static bool is_credible(enum kgc_trust trust, u64 flags, long index, size_t payload, bool is_data,
			bool is_large)
{
	unsigned int doubts = (flags & KGC_ROOT_DOUBTS) / KGC_ROOT_DOUBT;

	if (trust == KGC_TRUST_ALL)
		return true;
	if (doubts == 2)
		return is_data && index == payload;
	/* A loop's bound tends to lead to an end of its array. */
	if (!index || index == payload || (is_data && payload <= CHEAP_ARRAY_BYTES))
		return true;
	return trust == KGC_TRUST_LIKELY && (!doubts || (is_data && !is_large));
}

/* Visits the object that holds the byte at @offset, for @root. Returns where it lies. */
static struct extent visit_at(struct visit *visit, unsigned long offset, unsigned long root,
			      u64 flags)
{
	struct kgc_region *region = kgc_space_holder(&visit->heap->space, offset);
	const struct kgc_root_visitor *visitor = visit->visitor;
	const struct kgc_type_info *type;
	unsigned long at = KGC_NO_OBJECT;
	struct extent found;
	size_t payload;
	u64 header;

	if (region && visitor->wants(visitor->arg, region))
		at = kgc_region_find(region, offset - region->offset);
	if (at == KGC_NO_OBJECT) {
		settle(visit, offset, offset, offset + 1);
		return (struct extent){};
	}
	header = READ_ONCE(*kgc_region_word(region, at));
	type = kgc_types_get(&visit->heap->types, kgc_header_type(header));
	payload = kgc_header_payload(header, region->large);
	found.payload = region->offset + at + KGC_HEADER_BYTES;
	found.end = region->offset + at + kgc_region_fit(region, at, header);

	if (!flags || is_array(type, payload)) {
		if (flags && !is_credible(visitor->trust, flags, root + 1 - found.payload, payload,
					  !type->nr_runs, region->large))
			return found;
		visitor->visit(visitor->arg, region, at);
	}
	/* The owner may have shortened the object since it was found. */
	settle(visit, offset, region->offset + at, max(found.end, offset + 1));
	return found;
}

/* Vectorised code rounds its pointers, and advances them before it knows that it must. */
static void visit_around(struct visit *visit, unsigned long root)
{
	unsigned long offset = root - min_t(unsigned long, root, KGC_ROUGH_BYTES);

	visit_at(visit, root, root, 0);
	while (offset <= root + KGC_ROUGH_BYTES)
		offset = max(visit_at(visit, offset, root, KGC_ROOT_SUM).end,
			     offset + KGC_MIN_OBJECT_BYTES);
}

/*
 * A loop may count from an element or two before its array, so a root also counts for the
 * objects that begin just after it. A sum reaches no further than their header, and a
 * word that looks like a plain pointer no further than the smallest object.
 */
static void visit_root(struct visit *visit, u64 root)
{
	unsigned long offset = root & KGC_ROOT_OFFSET;
	u64 flags = root & ~KGC_ROOT_OFFSET;
	size_t ahead, reach = flags ? KGC_HEADER_BYTES : KGC_LOOK_AHEAD_BYTES;
	struct extent found;

	/* A visitor that asks for sources wants to hear of an object from each. */
	if (flags && !visit->visitor->source && is_settled(visit, offset) &&
	    is_settled(visit, offset + reach))
		return;
	found = visit_at(visit, offset, offset, flags);
	if (!flags && found.payload == ALIGN_DOWN(offset + 1, KGC_WORD_BYTES)) {
		reach = KGC_MIN_OBJECT_BYTES;
		flags = KGC_ROOT_DOUBT;
	}
	for (ahead = KGC_HEADER_BYTES; ahead <= reach; ahead *= 2)
		if (offset + ahead >= found.end)
			found = visit_at(visit, offset + ahead, offset, flags | KGC_ROOT_SUM);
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

/* Visits up to @batches. Returns whether there were any. */
static bool visit_batches(struct kgc_heap *heap, struct kgc_worklist *found,
			  const struct kgc_root_visitor *visitor, unsigned long batches)
{
	struct visit visit = { heap, visitor };
	u64 batch[KGC_ROOT_BATCH];
	unsigned long done;
	size_t count;

	for (done = 0; done < batches && !kgc_heap_error(heap) &&
	     (count = kgc_worklist_take(&heap->chunks, found, batch, KGC_ROOT_BATCH)); done++) {
		while (count--) {
			u64 root = batch[count];

			if (visitor->source)
				*visitor->source = (root & KGC_ROOT_SOURCES) / KGC_ROOT_SOURCE;
			if (root & KGC_ROOT_ROUGH)
				visit_around(&visit, root & KGC_ROOT_OFFSET);
			else
				visit_root(&visit, root & ~KGC_ROOT_SOURCES);
		}
		cond_resched();
	}
	return done;
}

void kgc_roots_visit(struct kgc_heap *heap, struct kgc_worklist *found,
		     const struct kgc_root_visitor *visitor)
{
	visit_batches(heap, found, visitor, ULONG_MAX);
}

bool kgc_roots_visit_some(struct kgc_roots *roots, const struct kgc_root_visitor *visitor)
{
	return visit_batches(roots->heap, &roots->noted, visitor, BATCHES_PER_STEP);
}

void kgc_roots_drain(struct kgc_roots *roots, const struct kgc_root_visitor *visitor)
{
	kgc_roots_visit(roots->heap, &roots->noted, visitor);
	if (visitor->source)
		*visitor->source = KGC_SOURCE_UNKNOWN;
	visit_flagged_regions(roots->heap, visitor);
}

static void visit_pins(struct kgc_roots *roots, struct kgc_pins *pins,
		       const struct kgc_root_visitor *visitor)
{
	struct visit visit = { roots->heap, visitor };
	unsigned long offset;

	for (offset = 0; !kgc_heap_error(roots->heap) && kgc_pins_find(pins, &offset);
	     offset += KGC_WORD_BYTES) {
		visit_at(&visit, offset, offset, 0);
		cond_resched();
	}
}

void kgc_roots_visit_pins(struct kgc_roots *roots, const struct kgc_root_visitor *visitor)
{
	unsigned long anchor = byte_before(roots, READ_ONCE(roots->anchor));
	struct visit visit = { roots->heap, visitor };
	struct kgc_member *member = NULL;

	visit_at(&visit, anchor, anchor, 0);
	while ((member = kgc_members_next(roots->members, member)))
		visit_pins(roots, &member->pins, visitor);
}
