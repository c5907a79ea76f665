/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What happens when the program allocates faster than the collector frees.
 *
 * First its threads pay as they go: each TLAB costs a short step of collector
 * work, and TLABs shrink as the room does. Only when there is no room does a
 * thread stall. Stalled threads are served in turn, and before any newcomer.
 *
 * The calling thread does not hold its lock in any of this.
 */
#ifndef KGC_CONTROL_PACER_H
#define KGC_CONTROL_PACER_H

#include "alloc/eden.h"
#include "control/policy.h"
#include "control/requests.h"
#include "mutator/handshake.h"

/**
 * struct kgc_pacer - the threads that are being slowed down or are stalled
 * @heap: The heap.
 * @policy: Says how much they may take.
 * @requests: Through which they ask for cycles.
 * @workers: Whom they assist.
 * @eden: Where holes may be offered instead of a region.
 * @collecting: The driver is in a cycle or in old marking.
 * @turn: Held by the stalled thread that is being served, which alone asks for cycles.
 * @stalled: How many are stalled.
 * @hopeless: The ticket of the last cycle after which a thread was refused, unless
 *	one has been served since. It spares those behind it the same cycles.
 */
struct kgc_pacer {
	struct kgc_heap *heap;
	const struct kgc_policy *policy;
	struct kgc_requests *requests;
	struct kgc_workers *workers;
	struct kgc_eden *eden;
	bool collecting;
	struct mutex turn;	/* see above */
	atomic_t stalled;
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

void kgc_pacer_init(struct kgc_pacer *pacer, const struct kgc_policy *policy,
		    struct kgc_requests *requests, struct kgc_workers *workers,
		    struct kgc_eden *eden);

/* Whether the program has allocated enough for the next cycle. */
static inline bool kgc_pacer_cycle_is_due(const struct kgc_pacer *pacer)
{
	return kgc_eden_handed(pacer->eden) >= READ_ONCE(pacer->policy->trigger);
}

/* Takes a step if the collector is behind. Returns how much of @bytes that pays for. */
size_t kgc_pacer_pace(struct kgc_pacer *pacer, struct kgc_demand *demand, size_t bytes);

/* Helps or waits until the collector has caught up with the SATB queue. */
int kgc_pacer_wait_for_satb(struct kgc_pacer *pacer, struct kgc_handshake *handshake,
			    struct kgc_thread *thread);

/*
 * Returns a region for the caller to publish, or an error. Unless the demand is
 * large, it may also return NULL, when holes have been offered for allocation.
 */
struct kgc_region *kgc_pacer_take(struct kgc_pacer *pacer, struct kgc_demand *demand);

#endif /* KGC_CONTROL_PACER_H */
