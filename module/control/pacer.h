/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What happens when the program allocates faster than the collector frees.
 *
 * First its threads pay as they go: each TLAB costs a short step of collector
 * work, and TLABs shrink as the room does. Only when there is no room does a
 * thread stall. Stalled threads are served in turn, and before any newcomer.
 *
 * Large objects have a queue of their own, since one may not fit while there is plenty of
 * room for everybody else. The others give way to it only once a cycle has shown that it
 * can fit.
 *
 * The calling thread does not hold its lock in any of this.
 */
#ifndef KGC_CONTROL_PACER_H
#define KGC_CONTROL_PACER_H

#include "alloc/holes.h"
#include "control/external.h"
#include "control/policy.h"
#include "control/requests.h"
#include "mutator/handshake.h"

/**
 * struct kgc_stall_queue - stalled threads
 * @turn: Held by the one that is being served, which alone asks for cycles.
 * @length: How many there are.
 * @hopeless: The ticket of the last cycle after which a thread was refused, unless
 *	one has been served since. It spares those behind it the same cycles.
 * @hopeless_bytes: What that thread had asked for. A smaller object may still fit.
 */
struct kgc_stall_queue {
	struct mutex turn;	/* see above */
	atomic_t length;
	u64 hopeless;
	size_t hopeless_bytes;
};

/**
 * struct kgc_pacer - the threads that are being slowed down or are stalled
 * @heap: The heap.
 * @policy: Says how much they may take.
 * @requests: Through which they ask for cycles.
 * @workers: Whom they assist.
 * @holes: Old regions that they may reuse.
 * @eden: Where holes may be offered instead of a region.
 * @external: Memory outside the heap, which makes cycles due as well.
 * @quiescence: Held by the driver while it works. Whoever else holds it may walk the heap,
 *	or change a region's generation.
 * @checking: How many threads wait for that in order to check a store.
 * @surveying: The cycle is streaming to a reader, who may be a thread that allocates.
 * @collecting: The driver is in a cycle or in old marking.
 * @cycle_edges: Counts the beginnings and the ends of cycles, so it is odd during one.
 * @markings: Counts those that have ended and have queued their dead objects.
 * @large_comes_first: The large object that is being served can fit, if the others wait.
 * @large_bytes: The pages that it needs, or 0 if none is being served.
 * @ordinary: The threads that need an ordinary region.
 * @large: Those that allocate a large object.
 */
struct kgc_pacer {
	struct kgc_heap *heap;
	const struct kgc_policy *policy;
	struct kgc_requests *requests;
	struct kgc_workers *workers;
	struct kgc_holes *holes;
	struct kgc_eden *eden;
	struct kgc_external external;
	struct mutex quiescence;	/* see above */
	atomic_t checking;
	bool surveying;
	bool collecting;
	unsigned int cycle_edges;
	unsigned int markings;
	bool large_comes_first;
	size_t large_bytes;
	struct kgc_stall_queue ordinary;
	struct kgc_stall_queue large;
};

/**
 * struct kgc_demand - one allocation's dealings with the pacer
 * @thread: The caller.
 * @bytes: The size of the object.
 * @large: It needs regions of its own.
 * @cycles: How many it has asked for.
 * @ticket: For the last of them.
 * @waited_ns: The time that it has been paced and stalled.
 */
struct kgc_demand {
	struct kgc_thread *thread;
	size_t bytes;
	bool large;
	unsigned int cycles;
	u64 ticket;
	u64 waited_ns;
};

void kgc_pacer_init(struct kgc_pacer *pacer, const struct kgc_policy *policy,
		    struct kgc_requests *requests, struct kgc_workers *workers,
		    struct kgc_holes *holes);

/* Whether the program has allocated enough for the next cycle. */
static inline bool kgc_pacer_cycle_is_due(const struct kgc_pacer *pacer)
{
	return kgc_eden_handed(pacer->eden) >= READ_ONCE(pacer->policy->trigger) ||
	       kgc_external_growth(&pacer->external) >= (long)READ_ONCE(pacer->policy->external);
}

static inline unsigned int kgc_pacer_stalled(const struct kgc_pacer *pacer)
{
	return atomic_read(&pacer->ordinary.length) + atomic_read(&pacer->large.length);
}

/* For the driver. */
static inline void kgc_pacer_note_cycle_edge(struct kgc_pacer *pacer)
{
	WRITE_ONCE(pacer->cycle_edges, pacer->cycle_edges + 1);
}

static inline void kgc_pacer_note_marking(struct kgc_pacer *pacer)
{
	WRITE_ONCE(pacer->markings, pacer->markings + 1);
	kgc_events_note_progress(&pacer->heap->events);
}

/* Whether the program, or reclaim, is or may be held up until the present cycle ends. */
bool kgc_pacer_is_pressed(struct kgc_pacer *pacer);

/* Does a short piece of the collector's work, or sleeps that long. Returns the time. */
u64 kgc_pacer_step(struct kgc_pacer *pacer);

/* Takes a step if the collector is behind. Returns how much of @bytes that pays for. */
size_t kgc_pacer_pace(struct kgc_pacer *pacer, struct kgc_demand *demand, size_t bytes);

/* For KGC_IOC_EXTERNAL. If a signal ends its wait, nothing has been added. */
int kgc_pacer_add_external(struct kgc_pacer *pacer, struct kgc_handshake *handshake, long bytes);

/* Helps or waits until the collector has caught up with the SATB queue. */
int kgc_pacer_wait_for_satb(struct kgc_pacer *pacer, struct kgc_handshake *handshake,
			    struct kgc_thread *thread);

/*
 * Returns a region for the caller to publish, or an error. Unless the demand is
 * large, it may also return NULL, when holes have been offered for allocation.
 */
struct kgc_region *kgc_pacer_take(struct kgc_pacer *pacer, struct kgc_demand *demand);

#endif /* KGC_CONTROL_PACER_H */
