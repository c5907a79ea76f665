// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "gc/heap.h"
#include "gc/roots.h"
#include "os/owner.h"

#define BATCH			32
#define MIN_PILE_BYTES		SZ_4M

/* How far to follow a stack that is neither the thread's own nor registered. */
#define UNKNOWN_STACK_BYTES	SZ_1M

static void note_batch(struct kgc_heap *heap, const u64 *offsets, size_t count)
{
	size_t done = kgc_pile_add(&heap->chunks, &heap->roots, offsets, count,
				   MIN_PILE_BYTES + kgc_space_used(&heap->space) / 2);

	for (; done < count; done++) {
		struct kgc_region *region = kgc_space_holder(&heap->space, offsets[done]);

		if (region)
			WRITE_ONCE(region->all_roots, true);
	}
}

static void note_words(void *arg, const u64 *words, size_t count)
{
	struct kgc_heap *heap = arg;
	const struct kgc_layout *layout = &heap->space.layout;
	u64 offsets[BATCH];
	size_t i, found = 0;

	for (i = 0; i < count; i++) {
		/* A load strips the colours before it reads its limit, so only tags are left. */
		u64 offset = (READ_ONCE(words[i]) & (BIT_ULL(48) - 1)) - 1 - layout->base;

		if (offset >= layout->heap_bytes || !kgc_space_holder(&heap->space, offset))
			continue;
		offsets[found++] = offset;
		if (found == BATCH) {
			note_batch(heap, offsets, found);
			found = 0;
		}
	}
	if (found)
		note_batch(heap, offsets, found);
}

static int scan(struct kgc_heap *heap, u64 start, u64 end, bool one_mapping)
{
	start = ALIGN_DOWN(start, KGC_WORD_BYTES);
	end = ALIGN_DOWN(end, KGC_WORD_BYTES);
	if (start >= end)
		return 0;
	return kgc_owner_scan(heap->owner, start, min(end, start + KGC_MAX_STACK_BYTES),
			      one_mapping, note_words, heap);
}

int kgc_roots_scan_range(struct kgc_heap *heap, u64 start, u64 end)
{
	return scan(heap, start, end, false);
}

static int scan_stacks(struct kgc_heap *heap, struct kgc_thread *thread, u64 sp,
		       u64 signal_stack_end)
{
	bool on_registered;
	int err;

	note_words(heap, &thread->block->handed, 1);
	err = kgc_stacks_scan_entered(heap, thread, sp, signal_stack_end, &on_registered);
	if (err)
		return err;

	/* A signal stack or a coroutine's may lie inside the thread's own. */
	if (signal_stack_end)
		err = scan(heap, sp, signal_stack_end, false);
	else if (!on_registered && sp >= thread->stack_start && sp < thread->stack_end)
		return scan(heap, sp, thread->stack_end, false);
	else if (!on_registered)
		err = scan(heap, sp, sp + UNKNOWN_STACK_BYTES, true);

	/* Nothing tells how deep the thread was when it left its own stack. */
	return err ?: scan(heap, thread->stack_start, thread->stack_end, false);
}

int kgc_roots_scan_current(struct kgc_heap *heap, struct kgc_thread *thread)
{
	u64 signal_stack_end;
	u64 sp = kgc_task_scan_current(note_words, heap, &signal_stack_end);
	int err = scan_stacks(heap, thread, sp, signal_stack_end);

	if (!err)
		kgc_stacks_stamp_entered(heap, thread);
	return err;
}

int kgc_roots_scan_snapshot(struct kgc_heap *heap, struct kgc_thread *thread,
			    const struct kgc_snapshot *snapshot)
{
	int i, err = 0;

	note_words(heap, snapshot->words, snapshot->nr_words);
	for (i = 0; i < ARRAY_SIZE(snapshot->frames) && !err; i++)
		err = scan(heap, snapshot->frames[i].start, snapshot->frames[i].end, false);
	return err ?: scan_stacks(heap, thread, snapshot->sp, snapshot->signal_stack_end);
}

void kgc_roots_visit(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
		     unsigned long offset)
{
	struct kgc_region *region = kgc_space_holder(&heap->space, offset);
	unsigned long at;

	if (!region || !visitor->wants(heap, region))
		return;
	at = kgc_region_find(region, offset - region->offset);
	if (at != KGC_NO_OBJECT)
		visitor->visit(heap, region, at);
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
	u64 offsets[BATCH];
	size_t count;

	while (!kgc_heap_error(heap) &&
	       (count = kgc_pile_take(&heap->chunks, &heap->roots, offsets, BATCH))) {
		while (count--)
			kgc_roots_visit(heap, visitor, offsets[count]);
		cond_resched();
	}
	visit_flagged_regions(heap, visitor);
	kgc_pins_visit(heap, visitor->for_pins ?: visitor);
}
