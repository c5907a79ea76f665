// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "gc/heap.h"
#include "gc/remembered.h"
#include "gc/scan.h"

#define MIN_GREY_BYTES	SZ_256K
#define MIN_LOG_BYTES	SZ_1M

/* What a slice reads of a long log before its own work. */
#define LONG_LOG_BATCHES	8

void kgc_marking_init(struct kgc_marking *marking)
{
	BUILD_BUG_ON(KGC_MAX_HEAP_BYTES * 8 > BIT_ULL(KGC_TASK_SLICE_SHIFT));
	BUILD_BUG_ON(KGC_MAX_OBJECT_BYTES / KGC_TASK_SLICE_BYTES >
		     BIT_ULL(64 - KGC_TASK_SLICE_SHIFT));
	kgc_pile_init(&marking->grey[KGC_YOUNG]);
	kgc_pile_init(&marking->grey[KGC_OLD]);
	kgc_pile_init(&marking->log);
	kgc_pile_init(&marking->due_log);
	spin_lock_init(&marking->card_lock);
}

void kgc_marking_discard(struct kgc_heap *heap)
{
	kgc_pile_empty(&heap->chunks, &heap->marking.grey[KGC_YOUNG]);
	kgc_pile_empty(&heap->chunks, &heap->marking.grey[KGC_OLD]);
	kgc_pile_empty(&heap->chunks, &heap->marking.log);
	kgc_pile_empty(&heap->chunks, &heap->marking.due_log);
}

/* Bounded by the threads, which wait while the log is long before they fill theirs again. */
bool kgc_marking_add_log(struct kgc_heap *heap, const u64 *refs, size_t count)
{
	return kgc_pile_add(&heap->chunks, &heap->marking.log, refs, count, SIZE_MAX) == count;
}

bool kgc_marking_log_is_long(struct kgc_heap *heap)
{
	return kgc_pile_bytes(&heap->marking.log) + kgc_pile_bytes(&heap->marking.due_log) >
	       MIN_LOG_BYTES + kgc_space_used(&heap->space) / 32;
}

struct kgc_marker *kgc_marking_director(struct kgc_heap *heap)
{
	return &heap->crew.workers[0]->marker;
}

static void drop(struct kgc_marker *marker, int gen, u64 task)
{
	struct kgc_space *space = &marker->heap->space;
	unsigned long object = task & KGC_TASK_OBJECT;
	struct kgc_region *region = kgc_space_region(space, object);

	/* The rescan cannot tell which objects have been counted, so it counts none. */
	if (task == object) {
		kgc_liveness_add(&marker->liveness, space, object,
				 kgc_region_object_bytes(region, object - region->offset));
		marker->scanned[gen]++;
	}
	WRITE_ONCE(region->overflowed, true);
	WRITE_ONCE(marker->heap->marking.overflowed[gen], true);
}

/* Gives away the oldest @count tasks, which tend to lead to the most work. */
static void give(struct kgc_marker *marker, int gen, unsigned int count)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	struct kgc_heap *heap = marker->heap;
	struct kgc_pile *grey = heap->marking.grey;
	size_t i = kgc_pile_add(&heap->chunks, &grey[gen], stack->tasks, count,
				MIN_GREY_BYTES + kgc_space_used(&heap->space) / 128);

	kgc_count(heap, add, mark_overflows, count - i);
	kgc_count(heap, raise, bytes_mark_stack,
		  kgc_pile_bytes(&grey[KGC_YOUNG]) + kgc_pile_bytes(&grey[KGC_OLD]));
	for (; i < count; i++)
		drop(marker, gen, stack->tasks[i]);
	stack->count -= count;
	memmove(stack->tasks, stack->tasks + count, stack->count * sizeof(stack->tasks[0]));
	kgc_crew_offer(heap);
}

void kgc_marker_spill(struct kgc_marker *marker, int gen)
{
	give(marker, gen, marker->stacks[gen].count / 2);
}

static bool scan_some(struct kgc_marker *marker, int gen)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	struct kgc_heap *heap = marker->heap;
	struct kgc_pile *grey = &heap->marking.grey[gen];

	if (!stack->count)
		stack->count = kgc_pile_take(&heap->chunks, grey, stack->tasks, KGC_MARK_BATCH);
	if (!stack->count)
		return false;
	kgc_scan_tasks(marker, gen);
	if (stack->count > 1 && kgc_crew_is_hungry(&heap->crew) && !kgc_pile_bytes(grey))
		kgc_marker_spill(marker, gen);
	return true;
}

static bool read_some_log(struct kgc_marker *marker, struct kgc_pile *log)
{
	size_t i, count = kgc_pile_take(&marker->heap->chunks, log, marker->batch, KGC_MARK_BATCH);

	for (i = 0; i < count; i++)
		kgc_scan_ref(marker, kgc_ref_in(marker->batch[i]), "a value that a store replaced");
	return count;
}

static bool mark_slice(struct kgc_worker *worker)
{
	struct kgc_marker *marker = &worker->marker;
	struct kgc_marking *marking = &marker->heap->marking;
	int i;

	/* Threads are waiting for this. It does not count as work, since it need never run out. */
	for (i = 0; i < LONG_LOG_BATCHES && kgc_marking_log_is_long(marker->heap); i++)
		if (!read_some_log(marker, &marking->due_log))
			read_some_log(marker, &marking->log);
	return scan_some(marker, KGC_YOUNG) || kgc_remembered_scan_some(marker) ||
	       (marking->tracing_old && scan_some(marker, KGC_OLD)) ||
	       read_some_log(marker, &marking->due_log);
}

static bool mark_has_work(struct kgc_heap *heap)
{
	struct kgc_marking *marking = &heap->marking;

	return kgc_pile_bytes(&marking->grey[KGC_YOUNG]) || kgc_pile_bytes(&marking->due_log) ||
	       (READ_ONCE(marking->tracing_old) && kgc_pile_bytes(&marking->grey[KGC_OLD])) ||
	       READ_ONCE(marking->card_end);
}

static void mark_leave(struct kgc_worker *worker)
{
	struct kgc_marker *marker = &worker->marker;
	struct kgc_heap *heap = marker->heap;
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		if (marker->stacks[gen].count)
			give(marker, gen, marker->stacks[gen].count);
		atomic_long_add(marker->scanned[gen], &heap->marking.scanned[gen]);
	}
	kgc_liveness_flush(&marker->liveness, &heap->space);
	kgc_count(heap, add, objects_marked_young, marker->scanned[KGC_YOUNG]);
	kgc_count(heap, add, objects_marked_old, marker->scanned[KGC_OLD]);
	kgc_count(heap, add, cards_scanned, marker->cards);
	memset(marker->scanned, 0, sizeof(marker->scanned));
	marker->cards = 0;
}

static const struct kgc_job mark_job = {
	.has_work = mark_has_work,
	.slice = mark_slice,
	.leave = mark_leave,
};

void kgc_marking_read_logs(struct kgc_heap *heap)
{
	kgc_pile_pour(&heap->marking.due_log, &heap->marking.log);
	while (read_some_log(kgc_marking_director(heap), &heap->marking.due_log))
		cond_resched();
}

/* Marks are only added meanwhile, and those that are get tasks of their own. */
static bool rescan_region(struct kgc_heap *heap, struct kgc_region *region,
			  bool (*yield)(struct kgc_heap *heap))
{
	struct kgc_marker *marker = kgc_marking_director(heap);
	unsigned long bit;

	WRITE_ONCE(region->overflowed, false);
	for_each_set_bit(bit, region->marks, region->nr_starts) {
		kgc_marker_push(marker, region->state,
				(region->offset + bit * KGC_WORD_BYTES) | KGC_TASK_COUNTED);
		if (marker->stacks[region->state].count >= KGC_MARK_BATCH &&
		    !kgc_crew_run(heap, &mark_job, yield)) {
			WRITE_ONCE(region->overflowed, true);
			return false;
		}
	}
	return kgc_crew_run(heap, &mark_job, yield);
}

static bool rescan(struct kgc_heap *heap, int gen, bool (*yield)(struct kgc_heap *heap))
{
	struct kgc_region *region;
	unsigned long index;

	WRITE_ONCE(heap->marking.overflowed[gen], false);
	kgc_for_each_region(&heap->space, region, index) {
		if (region->state == gen && region->overflowed &&
		    !rescan_region(heap, region, yield)) {
			WRITE_ONCE(heap->marking.overflowed[gen], true);
			return false;
		}
	}
	return true;
}

bool kgc_marking_drain(struct kgc_heap *heap, bool (*yield)(struct kgc_heap *heap))
{
	struct kgc_marking *marking = &heap->marking;
	bool drained;

	kgc_pile_pour(&marking->due_log, &marking->log);
	drained = kgc_crew_run(heap, &mark_job, yield);
	while (drained) {
		if (marking->overflowed[KGC_YOUNG])
			drained = rescan(heap, KGC_YOUNG, yield);
		else if (marking->overflowed[KGC_OLD] && marking->tracing_old)
			drained = rescan(heap, KGC_OLD, yield);
		else
			break;
	}
	return drained;
}
