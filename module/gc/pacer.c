// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/err.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "gc/heap.h"
#include "os/trace.h"

#define STEP_US			50
#define MAX_RESERVE_REGIONS	8

/* A stalled thread asks for these in order, and is refused after the last. */
static const enum kgc_request escalation[] = {
	KGC_REQUEST_ROOM, KGC_REQUEST_FULL, KGC_REQUEST_SQUEEZE, KGC_REQUEST_SQUEEZE,
};

void kgc_pacer_init(struct kgc_pacer *pacer)
{
	mutex_init(&pacer->turn);
	init_waitqueue_head(&pacer->wait);
}

void kgc_pacer_wake(struct kgc_heap *heap)
{
	/* Pairs with the acquire in wait_in_turn(). Litmus: pacer_events. */
	atomic_fetch_inc_release(&heap->pacer.events);
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&heap->pacer.wait))
		wake_up_all(&heap->pacer.wait);
}

size_t kgc_pacer_limit(const struct kgc_heap *heap)
{
	size_t region_bytes = heap->space.layout.region_bytes;
	size_t reserve = ALIGN_DOWN(heap->space.max_bytes / 32, region_bytes);
	/* With a single region, one slow copier fails the copies of all the others. */
	size_t least = heap->space.max_bytes < 32 * region_bytes ? region_bytes : 2 * region_bytes;

	return heap->space.max_bytes - clamp(reserve, least, MAX_RESERVE_REGIONS * region_bytes);
}

/* With nothing to help with, the CPU goes to the director or to a thread that it waits for. */
static u64 take_step(struct kgc_heap *heap)
{
	u64 start = ktime_get_ns();
	u64 ns;

	if (!kgc_crew_help(heap, STEP_US * NSEC_PER_USEC))
		usleep_range(STEP_US / 2, STEP_US);
	ns = ktime_get_ns() - start;
	kgc_count(heap, delay, pacing_delays, ns);
	return ns;
}

size_t kgc_pacer_pace(struct kgc_heap *heap, struct kgc_demand *demand, size_t bytes)
{
	size_t allowance = kgc_policy_allowance(&heap->policy, kgc_space_used(&heap->space));

	if (allowance == SIZE_MAX || !kgc_director_is_working(heap))
		return bytes;
	demand->waited_ns += take_step(heap);
	return min(bytes, allowance);
}

int kgc_pacer_wait_for_logs(struct kgc_heap *heap, struct kgc_thread *thread)
{
	while (kgc_marking_log_is_long(heap) && !kgc_heap_error(heap)) {
		if (signal_pending(current))
			return -ERESTARTNOINTR;
		/* It wakes too often for the director to take its roots, so it must answer. */
		if (READ_ONCE(thread->armed) && !kgc_thread_enter(heap, thread))
			kgc_thread_leave(thread);
		take_step(heap);
		cond_resched();
	}
	return kgc_heap_error(heap);
}

/* Only a thread that a tight cycle has not helped may use up what its cgroup has left. */
static struct kgc_region *try_take(struct kgc_heap *heap, const struct kgc_demand *demand)
{
	size_t region_bytes = heap->space.layout.region_bytes;
	size_t max_bytes = heap->space.max_bytes;
	size_t limit = kgc_pacer_limit(heap);
	/* A large object cannot use the free part of the floor, which takes memory all the same. */
	size_t useless = demand->large_bytes ? kgc_space_floor_pooled(&heap->space) : 0;

	/* Whole pages waste up to a ninth, so a small heap cannot spare its second region too. */
	if (demand->large_bytes)
		limit = max(limit, max_bytes - max(max_bytes / 32, region_bytes));
	if (demand->cycles < ARRAY_SIZE(escalation))
		limit = min(limit, kgc_policy_safe(&heap->policy, useless));
	if (demand->large_bytes)
		return kgc_space_take_large(&heap->space, demand->large_bytes, limit);
	return kgc_space_take(&heap->space, limit);
}

static struct kgc_region *wait_in_turn(struct kgc_heap *heap, struct kgc_demand *demand,
				       u64 arrival)
{
	struct kgc_pacer *pacer = &heap->pacer;

	for (;;) {
		/* Litmus: pacer_events. */
		int events = atomic_read_acquire(&pacer->events);
		bool served = kgc_director_has_served(heap, demand->ticket);
		struct kgc_region *region;

		if (kgc_heap_error(heap))
			return ERR_PTR(kgc_heap_error(heap));
		if (pacer->hopeless >= arrival)
			demand->cycles = ARRAY_SIZE(escalation);
		if (!demand->large_bytes && !list_empty(&heap->eden.open))
			return NULL;
		region = try_take(heap, demand);
		if (region) {
			pacer->hopeless = 0;
			return region;
		}

		if (served && demand->cycles == ARRAY_SIZE(escalation)) {
			pacer->hopeless = max(pacer->hopeless, demand->ticket);
			return ERR_PTR(-ENOMEM);
		}
		if (served)
			demand->ticket = kgc_director_request(heap, escalation[demand->cycles++],
							      KGC_CAUSE_STALL);
		if (signal_pending(current))
			return ERR_PTR(-ERESTARTNOINTR);
		while (events == atomic_read(&pacer->events) && !signal_pending(current) &&
		       kgc_crew_help(heap, STEP_US * NSEC_PER_USEC))
			cond_resched();
		wait_event_interruptible(pacer->wait, events != atomic_read(&pacer->events));
	}
}

static struct kgc_region *stall(struct kgc_heap *heap, struct kgc_demand *demand)
{
	u64 arrival = kgc_director_next_ticket(heap);
	struct kgc_pacer *pacer = &heap->pacer;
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
		region = wait_in_turn(heap, demand, arrival);
		mutex_unlock(&pacer->turn);
	}
	atomic_dec(&pacer->stalled);
	*restart = (struct kgc_restart){ .ticket = demand->ticket };
	if (region == ERR_PTR(-ERESTARTNOINTR))
		restart->cycles = demand->cycles;

	ns = ktime_get_ns() - start;
	demand->waited_ns += ns;
	kgc_count(heap, delay, stall_delays, ns);
	trace_kgc_stall(heap->owner, ns, demand->cycles, IS_ERR(region) ? PTR_ERR(region) : 0);
	return region;
}

struct kgc_region *kgc_pacer_take(struct kgc_heap *heap, struct kgc_demand *demand)
{
	struct kgc_region *region = NULL;

	if (ALIGN(demand->large_bytes, PAGE_SIZE) > kgc_pacer_limit(heap))
		return ERR_PTR(-ENOMEM);
	if (!atomic_read(&heap->pacer.stalled))
		region = try_take(heap, demand);
	return region ?: stall(heap, demand);
}
