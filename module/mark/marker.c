// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mark/marker.h"

/* Each generation's worklists may take this much, plus this share of the memory in use. */
#define MIN_GREY_BYTES	SZ_256K
#define GREY_SHARE	128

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
	WRITE_ONCE(marker->marking->overflowed[gen], true);
}

size_t kgc_marking_grey_bytes(const struct kgc_marking *marking, int gen)
{
	unsigned int worker = KGC_DRIVER;
	size_t bytes = 0;

	do {
		bytes += kgc_worklist_bytes(&marking->grey[worker].tasks[gen]);
		worker = kgc_workers_next(marking->workers, worker);
	} while (worker != KGC_DRIVER);
	return bytes;
}

bool kgc_marker_refill(struct kgc_marker *marker, int gen)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	struct kgc_marking *marking = marker->marking;
	unsigned int victim = marker->worker;

	do {
		stack->count = kgc_worklist_take(&marker->heap->chunks,
						 &marking->grey[victim].tasks[gen], stack->tasks,
						 KGC_MARK_BATCH);
		victim = kgc_workers_next(marking->workers, victim);
	} while (!stack->count && victim != marker->worker);
	return stack->count;
}

void kgc_marker_share(struct kgc_marker *marker, int gen, unsigned int count)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	struct kgc_heap *heap = marker->heap;
	struct kgc_worklist *own = kgc_marker_worklist(marker, gen);
	size_t most = MIN_GREY_BYTES + kgc_space_used(&heap->space) / GREY_SHARE;
	size_t before = kgc_worklist_bytes(own), all = kgc_marking_grey_bytes(marker->marking, gen);
	size_t i = kgc_worklist_add(&heap->chunks, own, stack->tasks, count,
				    before + most - min(most, all));

	kgc_count(heap, add, mark_overflows, count - i);
	kgc_count(heap, raise, bytes_mark_stack, kgc_marking_grey_bytes(marker->marking, gen) +
		  kgc_marking_grey_bytes(marker->marking, !gen));
	for (; i < count; i++)
		drop(marker, gen, stack->tasks[i]);
	stack->count -= count;
	memmove(stack->tasks, stack->tasks + count, stack->count * sizeof(stack->tasks[0]));
	kgc_workers_offer(marker->marking->workers);
}
