// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/delay.h>
#include <linux/err.h>
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "control/pacer.h"
#include "os/trace.h"

/* The work that one TLAB costs. It is short enough not to show in a request's latency. */
#define STEP_US			50

/* Past its budget, external memory costs a step for this much, up to a few at once. */
#define EXTERNAL_STEP_BYTES	SZ_128K
#define MAX_EXTERNAL_STEPS	64L

/* Past this many budgets, a thread that adds to it waits for the collector. */
#define MAX_EXTERNAL_BUDGETS	2

/* It stops waiting if a stopped thread holds the cycle up. No event says so, so it looks. */
#define HELD_UP_POLL_JIFFIES	(HZ / 10)

/* A large object leaves only this share of the heap, or a region, for evacuation. */
#define LARGE_RESERVE_SHARE	32

/* A stalled thread asks for these in order, and is refused after the last. */
static const enum kgc_request escalation[] = {
	KGC_REQUEST_ROOM, KGC_REQUEST_FULL, KGC_REQUEST_SQUEEZE, KGC_REQUEST_SQUEEZE,
};

/* After this many of those, a tight cycle has shown exactly what is live. */
#define CYCLES_TO_VERDICT	3U

void kgc_pacer_init(struct kgc_pacer *pacer, const struct kgc_policy *policy,
		    struct kgc_requests *requests, struct kgc_workers *workers,
		    struct kgc_holes *holes)
{
	pacer->heap = workers->heap;
	pacer->policy = policy;
	pacer->requests = requests;
	pacer->workers = workers;
	pacer->holes = holes;
	pacer->eden = holes->eden;
	kgc_external_init(&pacer->external);
	mutex_init(&pacer->quiescence);
	mutex_init(&pacer->ordinary.turn);
	mutex_init(&pacer->large.turn);
}

/* With nothing to help with, the CPU goes to the driver or to a thread that it waits for. */
u64 kgc_pacer_step(struct kgc_pacer *pacer)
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
	demand->waited_ns += kgc_pacer_step(pacer);
	return min(bytes, allowance);
}

static bool external_is_over(const struct kgc_pacer *pacer, long budgets)
{
	return kgc_external_growth(&pacer->external) >=
	       budgets * (long)READ_ONCE(pacer->policy->external);
}

bool kgc_pacer_is_pressed(struct kgc_pacer *pacer)
{
	size_t used = kgc_space_used(&pacer->heap->space);

	return kgc_policy_allowance(pacer->policy, used) != SIZE_MAX || kgc_pacer_stalled(pacer) ||
	       external_is_over(pacer, MAX_EXTERNAL_BUDGETS) || atomic_read(&pacer->checking) ||
	       kgc_pressure_is_pending(pacer->heap->owner) ||
	       /* The caller asks again and again, so it may miss a waiter once. */
	       waitqueue_active(&pacer->requests->wait);
}

/*
 * Steps alone cannot hold back a program whose objects cost more to collect than to make. The
 * wait ends with a marking, since the thread may be the one that frees what that has queued.
 * Anything that is still queued when the next cycle begins survives again, and is promoted.
 */
static int wait_for_external(struct kgc_pacer *pacer, struct kgc_handshake *handshake)
{
	struct kgc_events *events = &pacer->heap->events;
	unsigned int markings = READ_ONCE(pacer->markings);

	for (;;) {
		/* Litmus: pacer_events. */
		int seen = atomic_read_acquire(&events->progress);

		if (!external_is_over(pacer, MAX_EXTERNAL_BUDGETS) || kgc_heap_error(pacer->heap) ||
		    READ_ONCE(pacer->markings) != markings)
			return 0;
		/* The cycle may be waiting for a stopped thread, or for a survey's reader. */
		if (kgc_handshake_is_held_up(handshake) || READ_ONCE(pacer->surveying))
			return 0;
		kgc_events_wake_driver(events);
		if (wait_event_interruptible_timeout(events->progress_wait,
						     seen != atomic_read(&events->progress),
						     HELD_UP_POLL_JIFFIES) < 0)
			return -ERESTARTNOINTR;
	}
}

int kgc_pacer_add_external(struct kgc_pacer *pacer, struct kgc_handshake *handshake, long bytes)
{
	long steps = min(bytes / EXTERNAL_STEP_BYTES, MAX_EXTERNAL_STEPS);

	if (bytes > 0 && external_is_over(pacer, MAX_EXTERNAL_BUDGETS)) {
		u64 start = ktime_get_ns();
		int err = wait_for_external(pacer, handshake);

		kgc_count(pacer->heap, delay, stall_delays, ktime_get_ns() - start);
		if (err)
			return err;
	}
	kgc_external_add(&pacer->external, bytes);
	if (kgc_pacer_cycle_is_due(pacer))
		kgc_events_wake_driver(&pacer->heap->events);
	while (steps-- > 0 && external_is_over(pacer, 1))
		kgc_pacer_step(pacer);
	return 0;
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
		/* The driver may be waiting for a thread that has stopped. */
		kgc_handshake_wake(handshake);
		kgc_pacer_step(pacer);
		cond_resched();
	}
	return kgc_heap_error(pacer->heap);
}

/* The memory in use that the demand may take the heap to, if its cgroup has that. */
static size_t hard_limit(const struct kgc_space *space, const struct kgc_demand *demand)
{
	size_t reserve = max(space->max_bytes / LARGE_RESERVE_SHARE, space->layout.region_bytes);
	size_t limit = kgc_space_mutator_limit(space);

	/* Whole pages waste up to a ninth, so a small heap cannot spare its second region too. */
	return demand->large ? max(limit, space->max_bytes - reserve) : limit;
}

/* Only a thread that a tight cycle has not helped may use up what its cgroup has left. */
static size_t limit_for(const struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	const struct kgc_space *space = &pacer->heap->space;
	/* A large object cannot use the free part of the minimum heap, which is still charged. */
	size_t useless = demand->large ? kgc_space_min_pooled(space) : 0;

	if (demand->cycles == ARRAY_SIZE(escalation))
		return hard_limit(space, demand);
	return min(hard_limit(space, demand), kgc_policy_safe(pacer->policy, useless));
}

static struct kgc_region *try_take(struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	struct kgc_space *space = &pacer->heap->space;

	if (demand->large)
		return kgc_space_take_large(space, demand->bytes, limit_for(pacer, demand));
	return kgc_space_take(space, limit_for(pacer, demand));
}

/* This and the next two return a region, NULL if eden has holes to try, or -EAGAIN. */
static struct kgc_region *find_free(struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	if (!demand->large && kgc_eden_has_room(pacer->eden))
		return NULL;
	return try_take(pacer, demand) ?: ERR_PTR(-EAGAIN);
}

/* With @insist it waits for the driver to finish. */
static struct kgc_region *reuse_holes(struct kgc_pacer *pacer, const struct kgc_demand *demand,
				      enum kgc_thrift thrift, bool insist)
{
	struct kgc_region *region = ERR_PTR(-EAGAIN);

	if (demand->large ||
	    (insist ? mutex_lock_interruptible(&pacer->quiescence) :
		      !kgc_holes_exist(pacer->holes) || !mutex_trylock(&pacer->quiescence)))
		return region;
	/* The wait may have lasted a whole cycle. */
	if (insist)
		region = find_free(pacer, demand);
	if (IS_ERR(region) && !kgc_heap_error(pacer->heap) &&
	    kgc_holes_reopen(pacer->holes, demand->bytes, thrift, limit_for(pacer, demand)))
		region = NULL;
	mutex_unlock(&pacer->quiescence);
	return region;
}

static struct kgc_region *find_room(struct kgc_pacer *pacer, const struct kgc_demand *demand,
				    bool served)
{
	struct kgc_region *region = find_free(pacer, demand);

	if (!IS_ERR(region))
		return region;
	if (served && demand->cycles >= CYCLES_TO_VERDICT)
		return reuse_holes(pacer, demand, KGC_USE_ANY, true);
	/*
	 * Small holes are slow to allocate in, but not as slow as cycles that free nothing. The
	 * driver may have taken its lock again since it woke this thread, so a try is not enough.
	 */
	return reuse_holes(pacer, demand, KGC_USE_SPARSE, served && kgc_holes_exist(pacer->holes));
}

static bool can_fit(const struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	struct kgc_heap *heap = pacer->heap;

	return READ_ONCE(heap->stats.total.bytes_live) + demand->bytes <=
	       hard_limit(&heap->space, demand);
}

static void put_large_first(struct kgc_pacer *pacer, bool first)
{
	lockdep_assert_held(&pacer->large.turn);
	if (pacer->large_comes_first == first)
		return;
	WRITE_ONCE(pacer->large_comes_first, first);
	kgc_events_note_progress(&pacer->heap->events);
}

/* The two queues take turns: a large object comes first once it has waited for a cycle. */
static bool must_give_way(const struct kgc_pacer *pacer, const struct kgc_demand *demand)
{
	if (READ_ONCE(pacer->large_comes_first))
		return !demand->large;
	return demand->large && atomic_read(&pacer->ordinary.length);
}

/* The demand's last cycle has not helped. Asks for the next, or returns false. */
static bool escalate(struct kgc_pacer *pacer, struct kgc_demand *demand)
{
	bool fits = can_fit(pacer, demand);

	if (demand->cycles == ARRAY_SIZE(escalation) ||
	    (demand->large && !fits && demand->cycles == CYCLES_TO_VERDICT))
		return false;
	if (demand->large)
		put_large_first(pacer, fits && demand->cycles);
	demand->ticket = kgc_request(pacer->requests, escalation[demand->cycles++],
				     KGC_CAUSE_STALL);
	return true;
}

static void await_progress(struct kgc_pacer *pacer, int seen)
{
	struct kgc_events *events = &pacer->heap->events;

	while (seen == atomic_read(&events->progress) && !signal_pending(current) &&
	       kgc_workers_assist(pacer->workers, STEP_US * NSEC_PER_USEC))
		cond_resched();
	wait_event_interruptible(events->progress_wait, seen != atomic_read(&events->progress));
}

static struct kgc_region *wait_in_turn(struct kgc_pacer *pacer, struct kgc_stall_queue *queue,
				       struct kgc_demand *demand, u64 arrival)
{
	unsigned int edges = READ_ONCE(pacer->cycle_edges);

	lockdep_assert_held(&queue->turn);
	for (;;) {
		/* Litmus: pacer_events. */
		int seen = atomic_read_acquire(&pacer->heap->events.progress);
		/* The cycle that is running may be enough, and another would close its holes. */
		bool served = kgc_request_is_served(pacer->requests, demand->ticket) &&
			      (demand->cycles || !(edges & 1) ||
			       edges != READ_ONCE(pacer->cycle_edges));
		bool gives_way = must_give_way(pacer, demand);
		struct kgc_region *region;

		if (kgc_heap_error(pacer->heap))
			return ERR_PTR(kgc_heap_error(pacer->heap));
		if (queue->hopeless >= arrival && demand->bytes >= queue->hopeless_bytes)
			demand->cycles = ARRAY_SIZE(escalation);
		region = gives_way ? ERR_PTR(-EAGAIN) : find_room(pacer, demand, served);
		if (!IS_ERR(region)) {
			queue->hopeless = region ? 0 : queue->hopeless;
			/* That others fill the holes first is no reason to refuse a thread. */
			demand->cycles = min(demand->cycles, CYCLES_TO_VERDICT);
			return region;
		}
		if (signal_pending(current))
			return ERR_PTR(-ERESTARTNOINTR);
		if (gives_way && !demand->large) {
			demand->cycles = 0;
		} else if (served && !escalate(pacer, demand)) {
			queue->hopeless = max(queue->hopeless, demand->ticket);
			queue->hopeless_bytes = demand->bytes;
			return ERR_PTR(-ENOMEM);
		}
		await_progress(pacer, seen);
	}
}

static struct kgc_region *stall(struct kgc_pacer *pacer, struct kgc_demand *demand)
{
	struct kgc_stall_queue *queue = demand->large ? &pacer->large : &pacer->ordinary;
	u64 arrival = kgc_requests_next_ticket(pacer->requests);
	struct kgc_restart *restart = &demand->thread->restart;
	struct kgc_region *region = ERR_PTR(-ERESTARTNOINTR);
	u64 start = ktime_get_ns();
	u64 ns;

	if (restart->cycles) {
		demand->cycles = restart->cycles;
		demand->ticket = restart->ticket;
	}
	atomic_inc(&queue->length);
	if (!mutex_lock_interruptible(&queue->turn)) {
		if (demand->large)
			WRITE_ONCE(pacer->large_bytes, ALIGN(demand->bytes, PAGE_SIZE));
		region = wait_in_turn(pacer, queue, demand, arrival);
		if (demand->large) {
			WRITE_ONCE(pacer->large_bytes, 0);
			WRITE_ONCE(pacer->heap->space.unsplittable, 0);
			put_large_first(pacer, false);
		}
		mutex_unlock(&queue->turn);
	}
	atomic_dec(&queue->length);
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
	if (ALIGN(demand->bytes, PAGE_SIZE) > kgc_space_mutator_limit(&pacer->heap->space) &&
	    ALIGN(demand->bytes, PAGE_SIZE) > kgc_heap_follow_limit(pacer->heap))
		return ERR_PTR(-ENOMEM);
	if (atomic_read(&pacer->ordinary.length) || READ_ONCE(pacer->large_comes_first))
		return stall(pacer, demand);
	if (kgc_holes_are_many(pacer->holes) && !reuse_holes(pacer, demand, KGC_USE_ROOMY, false))
		return NULL;
	return try_take(pacer, demand) ?: stall(pacer, demand);
}
