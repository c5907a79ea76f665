// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mark/marker.h"

/* Each generation's worklist may take this much, plus this share of the memory in use. */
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

void kgc_marker_share(struct kgc_marker *marker, int gen, unsigned int count)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	struct kgc_heap *heap = marker->heap;
	struct kgc_worklist *grey = marker->marking->grey;
	size_t i = kgc_worklist_add(&heap->chunks, &grey[gen], stack->tasks, count,
				    MIN_GREY_BYTES + kgc_space_used(&heap->space) / GREY_SHARE);

	kgc_count(heap, add, mark_overflows, count - i);
	kgc_count(heap, raise, bytes_mark_stack,
		  kgc_worklist_bytes(&grey[KGC_YOUNG]) + kgc_worklist_bytes(&grey[KGC_OLD]));
	for (; i < count; i++)
		drop(marker, gen, stack->tasks[i]);
	stack->count -= count;
	memmove(stack->tasks, stack->tasks + count, stack->count * sizeof(stack->tasks[0]));
	kgc_workers_offer(marker->marking->workers);
}
