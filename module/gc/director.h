/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The director: the kernel thread that decides what the collector does next, and
 * does it. It runs the cycles that threads ask for and those that the policy finds
 * due, keeps the pool of free regions in proportion, and tidies an idle heap.
 */
#ifndef KGC_GC_DIRECTOR_H
#define KGC_GC_DIRECTOR_H

#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "gc/idle.h"
#include "gc/journal.h"

struct kgc_heap;
struct kgc_runner;
struct kgc_thread;

/* Each also serves those before it. */
enum kgc_request {
	KGC_REQUEST_NONE,
	KGC_REQUEST_MINOR,
	KGC_REQUEST_ROOM,	/* whichever cycle the policy would run next */
	KGC_REQUEST_FULL,
	KGC_REQUEST_SQUEEZE,	/* compact tightly */
	KGC_REQUEST_TRIM,	/* and give back all that can be */
	KGC_REQUEST_RELIEVE,	/* and answer reclaim, which has asked */
};

/* Bit numbers of things to see to, which nobody waits for. */
enum kgc_nudge {
	KGC_NUDGE_REAP,		/* threads may have exited */
	KGC_NUDGE_POOL,		/* the pool is running low */
	KGC_NUDGE_LIMITS,	/* a limit has changed */
	KGC_NUDGE_WROTE,	/* the program has changed its heap since the last tick */
};

/**
 * struct kgc_director - its state
 * @runner: The thread.
 * @wait: For it.
 * @nudges: &enum kgc_nudge
 * @working: It is in a cycle or in old marking.
 * @trims_idle: Whether a heap that has gone quiet is tidied.
 * @soft_limit: The owner's, or 0.
 * @lock: Guards @request, @cause and @taken.
 * @request: The strongest that is waiting.
 * @cause: Why that was made.
 * @taken: How many times it has taken up the waiting requests. A ticket is the
 *	value that this will have when it next does.
 * @served: How many times it has finished with them.
 * @served_wait: For the threads with tickets.
 * @quiescence: Held while it works. Whoever else holds it can walk the heap.
 * @cycle_end_ns: When the last cycle ended.
 * @old_turn_ns: Until when old marking goes on even if a cycle is due.
 * @minor_ns: How long the last minor cycle took.
 * @young_marked_ns: By when a full cycle should have marked the young generation.
 * @pressed_at: The memory that was committed when reclaim last asked for some.
 * @idle: See idle.h.
 */
struct kgc_director {
	struct kgc_runner *runner;
	wait_queue_head_t wait;
	unsigned long nudges;
	bool working;
	bool trims_idle;
	size_t soft_limit;
	spinlock_t lock;		/* see above */
	enum kgc_request request;
	enum kgc_cause cause;
	u64 taken;
	u64 served;
	wait_queue_head_t served_wait;
	struct mutex quiescence;	/* see above */
	u64 cycle_end_ns;
	u64 old_turn_ns;
	u64 minor_ns;
	u64 young_marked_ns;
	size_t pressed_at;
	struct kgc_idle idle;
};

void kgc_director_init(struct kgc_director *director);
int kgc_director_start(struct kgc_heap *heap);
void kgc_director_interrupt(struct kgc_heap *heap);
void kgc_director_join(struct kgc_heap *heap);

/* Wakes it, and all who wait for it. */
void kgc_director_wake(struct kgc_heap *heap);
void kgc_director_nudge(struct kgc_heap *heap, enum kgc_nudge nudge);

/* Returns the ticket of a cycle that starts after the call. */
u64 kgc_director_request(struct kgc_heap *heap, enum kgc_request request, enum kgc_cause cause);
u64 kgc_director_next_ticket(struct kgc_heap *heap);
bool kgc_director_has_served(struct kgc_heap *heap, u64 ticket);

/* Requests and waits. The calling thread does not hold its lock. */
int kgc_director_collect(struct kgc_heap *heap, struct kgc_thread *thread,
			 enum kgc_request request);

void kgc_director_set_soft_limit(struct kgc_heap *heap, size_t bytes);

/* The calling thread, which holds its lock, is about to change the heap or its roots. */
void kgc_director_note_write(struct kgc_heap *heap, struct kgc_thread *thread);

/* After memory was handed out: wakes it if a cycle is due, or the pool is low. */
void kgc_director_note_allocation(struct kgc_heap *heap);
void kgc_director_check_pool(struct kgc_heap *heap);

/* Whether it is freeing memory, or about to. */
bool kgc_director_is_working(struct kgc_heap *heap);

/* For the director, between pieces of long work. */
void kgc_director_breathe(struct kgc_heap *heap);

#endif /* KGC_GC_DIRECTOR_H */
