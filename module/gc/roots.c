// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "gc/conservative.h"
#include "gc/heap.h"
#include "gc/roots.h"

/* A struct with slots counts as an array from this size, since it may have one in it. */
#define MIN_ARRAY_BYTES		64

/* An array without slots, up to this size, costs too little to be worth doubting. */
#define SMALL_ARRAY_BYTES	SZ_4K

/* The offsets of an object's payload and of its end, or zeroes for no object. */
struct extent {
	unsigned long payload;
	unsigned long end;
};

int kgc_roots_scan_range(struct kgc_heap *heap, u64 start, u64 end)
{
	struct kgc_root_scan scan;
	int err;

	kgc_root_scan_begin(&scan, heap);
	err = kgc_owner_scan(heap->owner, start, end, KGC_SCAN_ALL, kgc_root_scan_words, &scan);
	kgc_root_scan_end(&scan);
	return err;
}

static int scan_stacks(struct kgc_root_scan *scan, struct kgc_thread *thread, u64 sp,
		       u64 signal_stack_end)
{
	kgc_root_scan_words(scan, 0, &thread->block->handed, 1);
	return kgc_stacks_read_thread(scan->heap, thread, sp, signal_stack_end,
				      kgc_root_scan_words, scan);
}

int kgc_roots_scan_current(struct kgc_heap *heap, struct kgc_thread *thread)
{
	struct kgc_root_scan scan;
	u64 sp, signal_stack_end;
	int err;

	kgc_root_scan_begin(&scan, heap);
	sp = kgc_task_scan_current(kgc_root_scan_words, &scan, &signal_stack_end);
	err = scan_stacks(&scan, thread, sp, signal_stack_end);
	kgc_root_scan_end(&scan);
	if (!err)
		kgc_stacks_stamp_entered(heap, thread);
	return kgc_stacks_check(heap, err);
}

/* What is no part of the stack: vector registers, and a frame being built or restored. */
static noinline int scan_aside(struct kgc_heap *heap, const struct kgc_snapshot *snapshot)
{
	const struct kgc_stack_used *frame = snapshot->frames;
	struct kgc_root_scan scan;
	int err = 0;

	kgc_root_scan_begin(&scan, heap);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_words);
	for (; frame < snapshot->frames + ARRAY_SIZE(snapshot->frames) && !err; frame++)
		err = kgc_owner_scan(heap->owner, ALIGN_DOWN(frame->start, KGC_WORD_BYTES),
				     ALIGN_DOWN(frame->end, KGC_WORD_BYTES), KGC_SCAN_READABLE,
				     kgc_root_scan_words, &scan);
	kgc_root_scan_end(&scan);
	return err;
}

static noinline int scan_stopped(struct kgc_heap *heap, struct kgc_thread *thread,
			const struct kgc_snapshot *snapshot)
{
	struct kgc_root_scan scan;
	int err;

	kgc_root_scan_begin(&scan, heap);
	if (!snapshot->in_syscall)
		kgc_root_scan_differences(&scan, snapshot->words, snapshot->nr_general);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_general);
	err = scan_stacks(&scan, thread, snapshot->sp, snapshot->signal_stack_end);
	kgc_root_scan_end(&scan);
	return err;
}

int kgc_roots_scan_snapshot(struct kgc_heap *heap, struct kgc_thread *thread,
			    const struct kgc_snapshot *snapshot)
{
	return scan_aside(heap, snapshot) ?: scan_stopped(heap, thread, snapshot);
}

/* Whether to visit the object at @at for a sum with @flags that leads to the byte at @byte. */
static bool is_credible(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
			const struct kgc_region *region, unsigned long at, unsigned long byte,
			u64 flags)
{
	u64 header = READ_ONCE(*kgc_region_word(region, at));
	const struct kgc_shape *type = kgc_types_get(&heap->types, kgc_header_type(header));
	size_t payload = kgc_header_payload(header, region->large);
	long index = byte + 1 - (at + KGC_HEADER_BYTES);

	/* Only arrays are indexed. This spares the nodes of lists and trees, which keep the most. */
	if (!type || (type->nr_runs && !type->element_bytes && payload < MIN_ARRAY_BYTES))
		return false;
	if (visitor->trust == KGC_TRUST_ALL)
		return true;
	if ((flags & KGC_ROOT_APART) && (flags & KGC_ROOT_FROM_START))
		return false;
	/* A loop's bound tends to lead to an end of its array. */
	if (!index || index == payload)
		return true;
	if (flags & KGC_ROOT_APART)
		return false;
	if (!type->nr_runs && payload <= SMALL_ARRAY_BYTES)
		return true;
	return !(flags & KGC_ROOT_FROM_START) && visitor->trust == KGC_TRUST_LIKELY;
}

/* Visits the object that holds the byte at @offset, for @root. Returns where it lies. */
static struct extent visit_at(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
			      unsigned long offset, unsigned long root, u64 flags)
{
	struct kgc_region *region = kgc_space_holder(&heap->space, offset);
	unsigned long at = KGC_NO_OBJECT;

	if (region && visitor->wants(heap, region))
		at = kgc_region_find(region, offset - region->offset);
	if (at == KGC_NO_OBJECT)
		return (struct extent){};
	if (!flags || is_credible(heap, visitor, region, at, root - region->offset, flags))
		visitor->visit(heap, region, at);
	return (struct extent){ region->offset + at + KGC_HEADER_BYTES,
				region->offset + at + kgc_region_object_bytes(region, at) };
}

void kgc_roots_visit(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
		     unsigned long offset)
{
	visit_at(heap, visitor, offset, offset, 0);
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
		flags = KGC_ROOT_FROM_START;
	}
	for (ahead = KGC_HEADER_BYTES; ahead <= reach; ahead *= 2)
		if (offset + ahead >= found.end)
			found = visit_at(heap, visitor, offset + ahead, offset, flags | KGC_ROOT_SUM);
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
		if (visitor->wants(heap, region))
			kgc_for_each_object(region, at, bytes)
				visitor->visit(heap, region, at);
		cond_resched();
	}
}

void kgc_roots_drain(struct kgc_heap *heap, const struct kgc_root_visitor *visitor)
{
	u64 roots[KGC_ROOT_BATCH];
	size_t count;

	while (!kgc_heap_error(heap) &&
	       (count = kgc_pile_take(&heap->chunks, &heap->roots, roots, KGC_ROOT_BATCH))) {
		while (count--)
			visit_root(heap, visitor, roots[count]);
		cond_resched();
	}
	visit_flagged_regions(heap, visitor);
	kgc_pins_visit(heap, visitor->for_pins ?: visitor);
}
