/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The state of a marking, and how an object becomes grey.
 *
 * An object is marked when it is first reached, and is grey while a task for it is on a marker's
 * stack or in its worklist, from which the others steal. Each generation has its own, so that the
 * young one can be finished while the old one waits. The worklists are bounded. A task that finds
 * no room is dropped and its region flagged, and the driver later scans every marked object of
 * that region again.
 */
#ifndef KGC_MARK_MARKER_H
#define KGC_MARK_MARKER_H

#include "base/workers.h"
#include "mark/liveness.h"
#include "mark/weak_table.h"
#include "mutator/satb.h"

/*
 * A task is an object's offset and, above it, which slice of the object to scan.
 * The first slice also counts the object as live, unless the task says it has been.
 */
#define KGC_TASK_COUNTED	1ULL
#define KGC_TASK_SLICE_SHIFT	41
#define KGC_TASK_SLICE_BYTES	SZ_8K
#define KGC_TASK_OBJECT		(BIT_ULL(KGC_TASK_SLICE_SHIFT) - KGC_WORD_BYTES)

#define KGC_MARK_STACK_TASKS	2048
#define KGC_MARK_BATCH		256

struct kgc_holders;

struct kgc_mark_stack {
	unsigned int count;
	u64 tasks[KGC_MARK_STACK_TASKS];
};

struct kgc_grey {
	struct kgc_worklist tasks[KGC_GENERATIONS];
} ____cacheline_aligned;

/**
 * struct kgc_marker - a worker's share of the marking
 * @marking: The state that it shares with the others.
 * @heap: The heap.
 * @worker: Its number.
 * @type: Of the object being scanned, for messages; NULL for a slot alone.
 * @payload: The kernel's view of that object.
 * @payload_offset: Its offset.
 * @holder_is_old: Whether it is old.
 * @scanned: Objects of each generation since the worker joined.
 * @cards: Dirty cards likewise.
 * @stacks: Grey objects of each generation.
 * @liveness: See liveness.h.
 * @batch: Scratch space.
 */
struct kgc_marker {
	struct kgc_marking *marking;
	struct kgc_heap *heap;
	unsigned int worker;
	const struct kgc_type_info *type;
	void *payload;
	unsigned long payload_offset;
	bool holder_is_old;
	u64 scanned[KGC_GENERATIONS];
	u64 cards;
	struct kgc_mark_stack stacks[KGC_GENERATIONS];
	struct kgc_liveness liveness;
	u64 batch[KGC_MARK_BATCH];
};

/**
 * struct kgc_marking - the shared state. The flags change only between jobs.
 * @heap: The heap.
 * @workers: Who marks.
 * @satb: The references that threads have logged.
 * @job: What the workers run; see mark.c.
 * @verify: Check every object that is marked.
 * @active: Whether objects of each generation get marked.
 * @tracing_old: Whether grey old objects get scanned.
 * @ending_old: Whether this cycle is to finish the old generation too.
 * @closed: Whether weak slots have been cleared, so that any more count as strong.
 * @overflowed: Whether a region of each generation may be flagged.
 * @scanned: Objects of each generation so far.
 * @grey: By the number of the worker that has put them there, tasks that any may take.
 * @card_lock: Guards the two that follow.
 * @card_cursor: The offset from which the card scan continues.
 * @card_end: Where it ends; 0 while there is none.
 * @weak: See weak_table.h.
 * @holders: Is told of the roots if a survey is to follow, and is otherwise NULL.
 * @markers: By the number of the worker. That of a thread is made when it is first needed.
 */
struct kgc_marking {
	struct kgc_heap *heap;
	struct kgc_workers *workers;
	struct kgc_satb *satb;
	struct kgc_job job;
	bool verify;
	bool active[KGC_GENERATIONS];
	bool tracing_old;
	bool ending_old;
	bool closed;
	bool overflowed[KGC_GENERATIONS];
	atomic_long_t scanned[KGC_GENERATIONS] ____cacheline_aligned;
	struct kgc_grey grey[KGC_WORKER_NUMBERS];
	spinlock_t card_lock;	/* see above */
	unsigned long card_cursor;
	unsigned long card_end;
	struct kgc_weak_table weak;
	struct kgc_holders *holders;
	struct kgc_marker *markers[KGC_WORKER_NUMBERS];
};

/* Moves the oldest @count tasks, which tend to lead to the most work, to its worklist. */
void kgc_marker_share(struct kgc_marker *marker, int gen, unsigned int count);

/* Fills its empty stack from its own worklist, or else from the next one that has tasks. */
bool kgc_marker_refill(struct kgc_marker *marker, int gen);

/* The size of all worklists of @gen. */
size_t kgc_marking_grey_bytes(const struct kgc_marking *marking, int gen);

static inline struct kgc_worklist *kgc_marker_worklist(const struct kgc_marker *marker, int gen)
{
	return &marker->marking->grey[marker->worker].tasks[gen];
}

/* For what the driver marks between jobs. */
static inline struct kgc_marker *kgc_driver_marker(const struct kgc_marking *marking)
{
	return marking->markers[KGC_DRIVER];
}

static inline void kgc_marker_push(struct kgc_marker *marker, int gen, u64 task)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];

	if (unlikely(stack->count == KGC_MARK_STACK_TASKS))
		kgc_marker_share(marker, gen, KGC_MARK_STACK_TASKS / 2);
	stack->tasks[stack->count++] = task;
}

/* Whether this marking has a verdict to give on the objects of @region. */
static inline bool kgc_marking_covers(const struct kgc_marking *marking,
				      const struct kgc_region *region)
{
	return marking->active[region->state] && !region->fresh;
}

/* @object may start in @region, which the marking covers. */
static inline void kgc_mark(struct kgc_marker *marker, struct kgc_region *region,
			    unsigned long object)
{
	unsigned long bit = (object - region->offset) / KGC_WORD_BYTES;

	/* Litmus: await_key. */
	if (!test_bit(bit, region->marks) && !test_and_set_bit(bit, region->marks))
		kgc_marker_push(marker, region->state, object);
}

/*
 * Follows @ref, which has the right number of colours, to where its object is now.
 * Returns the young or old region in which an object may start there, or NULL.
 * No relocation is in progress, so every entry has been filled and ordered.
 */
static __always_inline struct kgc_region *kgc_resolve(const struct kgc_heap *heap, kgc_ref_t ref,
						      unsigned long *object)
{
	struct kgc_region *region;

	if (kgc_forward(heap->tables, &heap->space.layout, ref, heap->phase.colours, false, object))
		return NULL;
	region = kgc_space_region(&heap->space, *object);
	if (!region || kgc_region_state(region) > KGC_OLD ||
	    (*object - region->offset) / KGC_WORD_BYTES >= region->nr_starts)
		return NULL;
	return region;
}

#endif /* KGC_MARK_MARKER_H */
