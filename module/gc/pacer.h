/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What happens when the program allocates faster than the collector frees.
 *
 * First its threads pay as they go: each buffer costs a short step of collector
 * work, and buffers shrink as the room does. Only when there is no room does a
 * thread stall. Stalled threads are served in turn, and before any newcomer.
 *
 * The calling thread does not hold its lock in any of this.
 */
#ifndef KGC_GC_PACER_H
#define KGC_GC_PACER_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/wait.h>

struct kgc_heap;
struct kgc_region;
struct kgc_thread;

/**
 * struct kgc_pacer - the stalled threads
 * @turn: Held by the one that is being served, which alone asks for cycles.
 * @stalled: How many there are.
 * @events: Counts reasons for it to look again.
 * @wait: For those.
 * @hopeless: The ticket of the last cycle after which a thread was refused, unless
 *	one has been served since. It spares those behind it the same cycles.
 */
struct kgc_pacer {
	struct mutex turn;	/* see above */
	atomic_t stalled;
	atomic_t events;
	wait_queue_head_t wait;
	u64 hopeless;
};

/**
 * struct kgc_demand - one allocation's dealings with the pacer
 * @thread: The caller.
 * @large_bytes: The size of a large object, or 0 for an ordinary region.
 * @cycles: How many it has asked for.
 * @ticket: For the last of them.
 * @waited_ns: The time that it has been paced and stalled.
 */
struct kgc_demand {
	struct kgc_thread *thread;
	size_t large_bytes;
	unsigned int cycles;
	u64 ticket;
	u64 waited_ns;
};

void kgc_pacer_init(struct kgc_pacer *pacer);

/* Memory was freed, a job has opened or a cycle has ended. */
void kgc_pacer_wake(struct kgc_heap *heap);

/* How much memory the owner's threads may bring into use. The rest is for evacuation. */
size_t kgc_pacer_limit(const struct kgc_heap *heap);

/* Takes a step if the collector is behind. Returns how much of @bytes that pays for. */
size_t kgc_pacer_pace(struct kgc_heap *heap, struct kgc_demand *demand, size_t bytes);

/* Helps or waits until the collector has caught up with the logs. */
int kgc_pacer_wait_for_logs(struct kgc_heap *heap, struct kgc_thread *thread);

/*
 * Returns a region for the caller to publish, or an error. Unless the demand is
 * large, it may also return NULL, when holes have been offered for allocation.
 */
struct kgc_region *kgc_pacer_take(struct kgc_heap *heap, struct kgc_demand *demand);

#endif /* KGC_GC_PACER_H */
