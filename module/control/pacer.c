// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "control/pacer.h"
#include "os/trace.h"

/* The work that one TLAB costs. It is short enough not to show in a request's latency. */
#define STEP_US			50

/* A large object leaves only this share of the heap, or a region, for evacuation. */
#define LARGE_RESERVE_SHARE	32

/* A stalled thread asks for these in order, and is refused after the last. */
static const enum kgc_request escalation[] = {
	KGC_REQUEST_ROOM, KGC_REQUEST_FULL, KGC_REQUEST_SQUEEZE, KGC_REQUEST_SQUEEZE,
};

void kgc_pacer_init(struct kgc_pacer *pacer, const struct kgc_policy *policy,
		    struct kgc_requests *requests, struct kgc_workers *workers,
		    struct kgc_eden *eden)
{
	pacer->heap = workers->heap;
	pacer->policy = policy;
	pacer->requests = requests;
	pacer->workers = workers;
	pacer->eden = eden;
	mutex_init(&pacer->turn);
}

/* With nothing to help with, the CPU goes to the driver or to a thread that it waits for. */
static u64 take_step(struct kgc_pacer *pacer)
{
	u64 start = ktime_get_ns();
	u64 ns;

	if (!kgc_workers_assist(pacer->workers, STEP_US * NSEC_PER_USEC))
		usleep_range(STEP_US / 2, STEP_US);
	ns = ktime_get_ns() - start;
	kgc_count(pacer->heap, delay, pacing_delays, ns);
	return ns;
}

size_t kgc_pacer_pace(struct kgc_pacer *pacer, struct kgc_demand *demand, size_t bytes)
{
	size_t allowance = kgc_policy_allowance(pacer->policy, kgc_space_used(&pacer->heap->space));

	if (allowance == SIZE_MAX ||
	    !(READ_ONCE(pacer->collecting) || kgc_pacer_cycle_is_due(pacer)))
		return bytes;
	demand->waited_ns += take_step(pacer);
	return min(bytes, allowance);
}

int kgc_pacer_wait_for_satb(struct kgc_pacer *pacer, struct kgc_handshake *handshake,
			    struct kgc_thread *thread)
{
	while (kgc_satb_is_long(handshake->satb) && !kgc_heap_error(pacer->heap)) {
		if (signal_pending(current))
			return -ERESTARTNOINTR;
		/* It wakes too often for the driver to take its roots, so it must answer. */
		if (READ_ONCE(thread->armed) && !kgc_thread_enter(handshake, thread))
			kgc_thread_leave(thread);
		take_step(pacer);
		cond_resched();
	}
	return kgc_heap_error(pacer->heap);
}

/* Only a thread that a tight cycle has not helped may use up what its cgroup has left. */
static struct kgc_region *try_take(struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	struct kgc_space *space = &pacer->heap->space;
	size_t reserve = max(space->max_bytes / LARGE_RESERVE_SHARE, space->layout.region_bytes);
	size_t limit = kgc_space_mutator_limit(space);
	/* A large object cannot use the free part of the minimum heap, which is still charged. */
	size_t useless = demand->large_bytes ? kgc_space_min_pooled(space) : 0;

	/* Whole pages waste up to a ninth, so a small heap cannot spare its second region too. */
	if (demand->large_bytes)
		limit = max(limit, space->max_bytes - reserve);
	if (demand->cycles < ARRAY_SIZE(escalation))
		limit = min(limit, kgc_policy_safe(pacer->policy, useless));
	if (demand->large_bytes)
		return kgc_space_take_large(space, demand->large_bytes, limit);
	return kgc_space_take(space, limit);
}

static struct kgc_region *wait_in_turn(struct kgc_pacer *pacer, struct kgc_demand *demand,
				       u64 arrival)
{
	struct kgc_events *events = &pacer->heap->events;

	lockdep_assert_held(&pacer->turn);
	for (;;) {
		/* Litmus: pacer_events. */
		int seen = atomic_read_acquire(&events->progress);
		bool served = kgc_request_is_served(pacer->requests, demand->ticket);
		struct kgc_region *region;

		if (kgc_heap_error(pacer->heap))
			return ERR_PTR(kgc_heap_error(pacer->heap));
		if (pacer->hopeless >= arrival)
			demand->cycles = ARRAY_SIZE(escalation);
		if (!demand->large_bytes && kgc_eden_has_room(pacer->eden))
			return NULL;
		region = try_take(pacer, demand);
		if (region) {
			pacer->hopeless = 0;
			return region;
		}

		if (served && demand->cycles == ARRAY_SIZE(escalation)) {
			pacer->hopeless = max(pacer->hopeless, demand->ticket);
			return ERR_PTR(-ENOMEM);
		}
		if (served)
			demand->ticket = kgc_request(pacer->requests, escalation[demand->cycles++],
						     KGC_CAUSE_STALL);
		if (signal_pending(current))
			return ERR_PTR(-ERESTARTNOINTR);
		while (seen == atomic_read(&events->progress) && !signal_pending(current) &&
		       kgc_workers_assist(pacer->workers, STEP_US * NSEC_PER_USEC))
			cond_resched();
		wait_event_interruptible(events->progress_wait,
					 seen != atomic_read(&events->progress));
	}
}

static struct kgc_region *stall(struct kgc_pacer *pacer, struct kgc_demand *demand)
{
	u64 arrival = kgc_requests_next_ticket(pacer->requests);
	struct kgc_restart *restart = &demand->thread->restart;
	struct kgc_region *region = ERR_PTR(-ERESTARTNOINTR);
	u64 start = ktime_get_ns();
	u64 ns;

	if (restart->cycles) {
		demand->cycles = restart->cycles;
		demand->ticket = restart->ticket;
	}
	atomic_inc(&pacer->stalled);
	if (!mutex_lock_interruptible(&pacer->turn)) {
		region = wait_in_turn(pacer, demand, arrival);
		mutex_unlock(&pacer->turn);
	}
	atomic_dec(&pacer->stalled);
	*restart = (struct kgc_restart){ .ticket = demand->ticket };
	if (region == ERR_PTR(-ERESTARTNOINTR))
		restart->cycles = demand->cycles;

	ns = ktime_get_ns() - start;
	demand->waited_ns += ns;
	kgc_count(pacer->heap, delay, stall_delays, ns);
	trace_kgc_stall(pacer->heap->owner, ns, demand->cycles,
			IS_ERR(region) ? PTR_ERR(region) : 0);
	return region;
}

struct kgc_region *kgc_pacer_take(struct kgc_pacer *pacer, struct kgc_demand *demand)
{
	struct kgc_region *region = NULL;

	if (ALIGN(demand->large_bytes, PAGE_SIZE) > kgc_space_mutator_limit(&pacer->heap->space))
		return ERR_PTR(-ENOMEM);
	if (!atomic_read(&pacer->stalled))
		region = try_take(pacer, demand);
	return region ?: stall(pacer, demand);
}
