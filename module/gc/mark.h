/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Marking: which objects are grey, and the job that makes them black.
 *
 * An object is marked when it is first reached, and is grey while a task for it
 * is on a worker's stack or in a shared pile. Each generation has its own, so that
 * the young one can be finished while the old one waits. The piles are bounded.
 * A task that finds no room is dropped and its region flagged, and the director
 * later scans every marked object of that region again.
 */
#ifndef KGC_GC_MARK_H
#define KGC_GC_MARK_H

#include "gc/liveness.h"
#include "gc/pile.h"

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

struct kgc_heap;
struct kgc_shape;

struct kgc_mark_stack {
	unsigned int count;
	u64 tasks[KGC_MARK_STACK_TASKS];
};

/**
 * struct kgc_marker - a worker's share of the marking
 * @heap: The heap.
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
	struct kgc_heap *heap;
	const struct kgc_shape *type;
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
 * @active: Whether objects of each generation get marked.
 * @tracing_old: Whether grey old objects get scanned.
 * @ending_old: Whether this cycle is to finish the old generation too.
 * @closed: Whether weak slots have been cleared, so that any more count as strong.
 * @overflowed: Whether a region of each generation may be flagged.
 * @scanned: Objects of each generation so far.
 * @grey: Tasks of each generation that any worker may take.
 * @log: References from threads' logs, not yet checked.
 * @due_log: Those that were there when a drain began. It need read no others, or
 *	threads that log as fast as it reads would keep it from ever ending.
 * @card_lock: Guards the two that follow.
 * @card_cursor: The offset from which the card scan continues.
 * @card_end: Where it ends; 0 while there is none.
 */
struct kgc_marking {
	bool active[KGC_GENERATIONS];
	bool tracing_old;
	bool ending_old;
	bool closed;
	bool overflowed[KGC_GENERATIONS];
	atomic_long_t scanned[KGC_GENERATIONS] ____cacheline_aligned;
	struct kgc_pile grey[KGC_GENERATIONS];
	struct kgc_pile log;
	struct kgc_pile due_log;
	spinlock_t card_lock;	/* see above */
	unsigned long card_cursor;
	unsigned long card_end;
};

void kgc_marking_init(struct kgc_marking *marking);

/* Forgets all tasks and logs. */
void kgc_marking_discard(struct kgc_heap *heap);

/* Queues references from user memory. Returns false if they must be offered again. */
bool kgc_marking_add_log(struct kgc_heap *heap, const u64 *refs, size_t count);

/* Whether threads should wait before they hand in more. */
bool kgc_marking_log_is_long(struct kgc_heap *heap);

/* The rest is for the director, which marks roots with its own marker. */
struct kgc_marker *kgc_marking_director(struct kgc_heap *heap);

/* Marks from the logs so far, and scans nothing. */
void kgc_marking_read_logs(struct kgc_heap *heap);

/*
 * Works until the logs so far are read and nothing is grey that may be scanned, and
 * returns true. Returns false as soon as @yield, if given, says so, or the heap
 * has ended.
 */
bool kgc_marking_drain(struct kgc_heap *heap, bool (*yield)(struct kgc_heap *heap));

/* Moves the older half of a stack to its pile. */
void kgc_marker_spill(struct kgc_marker *marker, int gen);

static inline void kgc_marker_push(struct kgc_marker *marker, int gen, u64 task)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];

	if (unlikely(stack->count == KGC_MARK_STACK_TASKS))
		kgc_marker_spill(marker, gen);
	stack->tasks[stack->count++] = task;
}

/* Whether this marking has a verdict to give on the objects of @region. */
static inline bool kgc_marking_covers(const struct kgc_marking *marking,
				      const struct kgc_region *region)
{
	return marking->active[region->state] && !region->fresh;
}

/* @object may start in @region. */
static inline bool kgc_is_marked(const struct kgc_region *region, unsigned long object)
{
	return test_bit((object - region->offset) / KGC_WORD_BYTES, region->marks);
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

#endif /* KGC_GC_MARK_H */
