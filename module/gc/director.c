// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/sched.h>

#include "gc/cycle.h"
#include "gc/heap.h"
#include "os/owner.h"
#include "os/runner.h"

/* Regions to have committed ahead, so that threads need not, once a heap has this many. */
#define POOL_REGIONS		8

#define URGENT_NUDGES	(BIT(KGC_NUDGE_REAP) | BIT(KGC_NUDGE_POOL) | BIT(KGC_NUDGE_LIMITS))

void kgc_director_init(struct kgc_director *director)
{
	init_waitqueue_head(&director->wait);
	init_waitqueue_head(&director->served_wait);
	spin_lock_init(&director->lock);
	mutex_init(&director->quiescence);
	kgc_idle_init(&director->idle);
}

static void wake_director(struct kgc_heap *heap)
{
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&heap->director.wait))
		wake_up_all(&heap->director.wait);
}

void kgc_director_wake(struct kgc_heap *heap)
{
	wake_director(heap);
	wake_up_all(&heap->director.served_wait);
}

void kgc_director_nudge(struct kgc_heap *heap, enum kgc_nudge nudge)
{
	if (!test_bit(nudge, &heap->director.nudges) &&
	    !test_and_set_bit(nudge, &heap->director.nudges))
		wake_director(heap);
}

static bool take_nudge(struct kgc_heap *heap, enum kgc_nudge nudge)
{
	return test_bit(nudge, &heap->director.nudges) &&
	       test_and_clear_bit(nudge, &heap->director.nudges);
}

u64 kgc_director_request(struct kgc_heap *heap, enum kgc_request request, enum kgc_cause cause)
{
	struct kgc_director *director = &heap->director;
	u64 ticket;

	spin_lock(&director->lock);
	if (request > director->request)
		director->cause = cause;
	WRITE_ONCE(director->request, max(director->request, request));
	ticket = director->taken + 1;
	spin_unlock(&director->lock);
	wake_director(heap);
	return ticket;
}

u64 kgc_director_next_ticket(struct kgc_heap *heap)
{
	return READ_ONCE(heap->director.taken) + 1;
}

bool kgc_director_has_served(struct kgc_heap *heap, u64 ticket)
{
	/* Pairs with the release in serve(). Litmus: request_served. */
	return smp_load_acquire(&heap->director.served) >= ticket;
}

int kgc_director_collect(struct kgc_heap *heap, struct kgc_thread *thread,
			 enum kgc_request request)
{
	struct kgc_restart *restart = &thread->restart;
	u64 ticket;
	int err;

	WRITE_ONCE(thread->waiting, true);
	ticket = restart->request == request ? restart->ticket :
		 kgc_director_request(heap, request, KGC_CAUSE_REQUEST);
	err = wait_event_interruptible(heap->director.served_wait,
				       kgc_director_has_served(heap, ticket) ||
				       kgc_heap_error(heap));
	WRITE_ONCE(thread->waiting, false);
	*restart = (struct kgc_restart){ .request = err ? request : 0, .ticket = ticket };
	return err ? -ERESTARTNOINTR : kgc_heap_error(heap);
}

void kgc_director_set_soft_limit(struct kgc_heap *heap, size_t bytes)
{
	WRITE_ONCE(heap->director.soft_limit, bytes);
	kgc_director_nudge(heap, KGC_NUDGE_LIMITS);
}

void kgc_director_note_write(struct kgc_heap *heap, struct kgc_thread *thread)
{
	if (thread->phase.flags & KGC_THREAD_REPORT_WRITE)
		kgc_thread_clear_flags(heap, thread, KGC_THREAD_REPORT_WRITE);
	kgc_director_nudge(heap, KGC_NUDGE_WROTE);
}

static bool cycle_is_due(struct kgc_heap *heap)
{
	return kgc_eden_handed(&heap->eden) >= READ_ONCE(heap->policy.trigger);
}

bool kgc_director_is_working(struct kgc_heap *heap)
{
	return READ_ONCE(heap->director.working) || cycle_is_due(heap);
}

static size_t pool_bytes(const struct kgc_heap *heap)
{
	return POOL_REGIONS * heap->space.layout.region_bytes;
}

/* The pool is filled only up to what the policy expects to be used. */
static bool pool_is_below(struct kgc_heap *heap, size_t bytes)
{
	size_t usable = kgc_space_usable(&heap->space);

	return kgc_space_pooled(&heap->space) < bytes && usable >= pool_bytes(heap) &&
	       usable + heap->space.layout.region_bytes <= READ_ONCE(heap->policy.goal) &&
	       !heap->stress && !kgc_pressure_is_pending(heap->owner);
}

void kgc_director_check_pool(struct kgc_heap *heap)
{
	if (pool_is_below(heap, pool_bytes(heap) / 2))
		kgc_director_nudge(heap, KGC_NUDGE_POOL);
}

void kgc_director_note_allocation(struct kgc_heap *heap)
{
	kgc_director_check_pool(heap);
	if (cycle_is_due(heap) && !READ_ONCE(heap->director.working))
		wake_director(heap);
}

void kgc_director_breathe(struct kgc_heap *heap)
{
	int i;

	if (take_nudge(heap, KGC_NUDGE_POOL))
		for (i = 0; i < POOL_REGIONS && pool_is_below(heap, pool_bytes(heap)); i++)
			if (!kgc_space_grow(&heap->space, heap->policy.safe))
				break;
	/* Reclaim need not wait for the end of a cycle. */
	while (kgc_pressure_is_pending(heap->owner) &&
	       kgc_space_pooled(&heap->space) > pool_bytes(heap) / 4 &&
	       kgc_space_shrink(&heap->space, 0))
		cond_resched();
	cond_resched();
}

static void plan(struct kgc_heap *heap)
{
	/* Of new memory, a part goes to metadata, page tables and the rest of the program. */
	size_t headroom = kgc_owner_headroom(heap->owner);
	size_t total = kgc_space_usable(&heap->space) + headroom;
	struct kgc_limits limits = {
		.hard = kgc_pacer_limit(heap),
		.soft = READ_ONCE(heap->director.soft_limit) ?: SIZE_MAX,
		.safe = total - min(total, headroom / 16 + total / 16 + SZ_2M),
		.floor = heap->space.floor_bytes,
	};

	kgc_policy_plan(&heap->policy, &limits);
}

static bool has_request(struct kgc_heap *heap)
{
	return READ_ONCE(heap->director.request) != KGC_REQUEST_NONE;
}

static void shrink_pool(struct kgc_heap *heap, size_t limit, bool may_stop)
{
	while (!(may_stop && (has_request(heap) || cycle_is_due(heap))) &&
	       kgc_space_shrink(&heap->space, limit))
		cond_resched();
}

static void run_cycle(struct kgc_heap *heap, struct kgc_cycle *cycle)
{
	struct kgc_director *director = &heap->director;
	u64 now;

	if (kgc_cycle_run(heap, cycle))
		return;
	now = ktime_get_ns();
	cycle->survey.period_ns = now - director->cycle_end_ns;
	director->cycle_end_ns = now;
	director->old_turn_ns = heap->marking.active[KGC_OLD] ? now + cycle->survey.busy_ns / 2 : 0;
	if (!cycle->survey.full)
		director->minor_ns = cycle->survey.busy_ns;
	kgc_idle_note_cycle(&director->idle);
	kgc_policy_learn(&heap->policy, &cycle->survey);
	plan(heap);
	kgc_pacer_wake(heap);
}

static bool nursery_is_short(struct kgc_heap *heap)
{
	u64 now = ktime_get_ns();

	/* The young part has to be marked in any case, so only want of room cuts that short. */
	return now >= heap->director.old_turn_ns &&
	       kgc_policy_nursery_is_short(&heap->policy, kgc_space_used(&heap->space),
					   now >= heap->director.young_marked_ns ?
					   kgc_eden_handed(&heap->eden) : 0);
}

static void run_policy_cycle(struct kgc_heap *heap, bool full, bool was_due)
{
	struct kgc_cycle cycle = {
		.full = full,
		.yield = nursery_is_short,
		.compaction = full && heap->policy.pressed ? KGC_COMPACT_TIGHTLY :
							     KGC_COMPACT_SPARSE,
		.survey.was_due = was_due,
	};

	heap->director.young_marked_ns = ktime_get_ns() + 2 * heap->director.minor_ns;
	run_cycle(heap, &cycle);
}

static void run_due_cycle(struct kgc_heap *heap)
{
	run_policy_cycle(heap, heap->policy.wants_full && !heap->marking.active[KGC_OLD], true);
}

static void run_whole_cycle(struct kgc_heap *heap, bool full, enum kgc_compaction compaction)
{
	struct kgc_cycle cycle = {
		.full = full,
		.compaction = compaction,
		.last_resort = compaction == KGC_COMPACT_TIGHTLY && atomic_read(&heap->pacer.stalled),
	};

	run_cycle(heap, &cycle);
}

static void run_request(struct kgc_heap *heap, enum kgc_request request)
{
	if (request == KGC_REQUEST_ROOM) {
		run_due_cycle(heap);
		return;
	}
	/* A marking that began before the request keeps what has died since. */
	if (request >= KGC_REQUEST_FULL && heap->marking.active[KGC_OLD])
		run_whole_cycle(heap, true, KGC_COMPACT_SPARSE);
	run_whole_cycle(heap, request >= KGC_REQUEST_FULL,
			request >= KGC_REQUEST_SQUEEZE ? KGC_COMPACT_TIGHTLY : KGC_COMPACT_SPARSE);
	if (request < KGC_REQUEST_TRIM) {
		shrink_pool(heap, heap->policy.keep, false);
		return;
	}

	shrink_pool(heap, 0, false);
	/* Only another marking frees the forwarding tables. */
	if (heap->tables[KGC_YOUNG].index || heap->tables[KGC_OLD].index)
		run_whole_cycle(heap, true, KGC_COMPACT_NOTHING);
	shrink_pool(heap, 0, false);
	kgc_chunks_shrink(&heap->chunks);
}

/* Returns whether the program has written since the last call. */
static bool watch_for_writes(struct kgc_heap *heap)
{
	struct kgc_phase phase = heap->phase;

	if (!take_nudge(heap, KGC_NUDGE_WROTE) && (phase.flags & KGC_THREAD_REPORT_WRITE))
		return false;
	phase.flags |= KGC_THREAD_REPORT_WRITE;
	kgc_handshake(heap, &phase, 0);
	return true;
}

static void tidy(struct kgc_heap *heap, enum kgc_cause cause)
{
	size_t before = heap->policy.base;
	u64 start = ktime_get_ns();

	heap->journal.cause = cause;
	if (cause != KGC_CAUSE_IDLE || heap->director.trims_idle)
		run_request(heap, KGC_REQUEST_TRIM);
	kgc_idle_note_tidy(&heap->director.idle, before, heap->policy.base, ktime_get_ns() - start);
}

static void relieve(struct kgc_heap *heap)
{
	size_t before = heap->director.pressed_at, after;

	watch_for_writes(heap);
	tidy(heap, KGC_CAUSE_PRESSURE);
	/* What the program has allocated meanwhile does not count, unless it lies in the floor. */
	after = heap->space.floor_bytes ? kgc_space_committed(&heap->space) : heap->policy.base;
	kgc_pressure_answer(heap->owner, kgc_idle_rest_ns(&heap->director.idle, before, after));
}

static void serve(struct kgc_heap *heap)
{
	struct kgc_director *director = &heap->director;
	enum kgc_request request;

	spin_lock(&director->lock);
	request = director->request;
	heap->journal.cause = director->cause;
	WRITE_ONCE(director->request, KGC_REQUEST_NONE);
	WRITE_ONCE(director->taken, director->taken + 1);
	spin_unlock(&director->lock);

	if (request == KGC_REQUEST_RELIEVE)
		relieve(heap);
	else
		run_request(heap, request);
	/* Pairs with the acquire in kgc_director_has_served(). Litmus: request_served. */
	smp_store_release(&director->served, director->taken);
	wake_up_all(&director->served_wait);
	kgc_pacer_wake(heap);
}

static bool old_marking_must_wait(struct kgc_heap *heap)
{
	return ktime_get_ns() >= heap->director.old_turn_ns &&
	       (has_request(heap) || cycle_is_due(heap));
}

/* Old marking gets a turn after every cycle, so that it ends however many there are. */
static void collect(struct kgc_heap *heap)
{
	bool marked = heap->marking.active[KGC_OLD] &&
		      kgc_cycle_mark_old(heap, old_marking_must_wait);

	heap->journal.cause = marked ? KGC_CAUSE_MARKED : KGC_CAUSE_ALLOCATION;
	if (marked)
		run_policy_cycle(heap, true, false);
	else if (has_request(heap))
		serve(heap);
	else if (!kgc_heap_error(heap))
		run_due_cycle(heap);
}

static void tick(struct kgc_heap *heap)
{
	bool wrote = watch_for_writes(heap);

	plan(heap);
	if (kgc_idle_tick(&heap->director.idle, wrote))
		tidy(heap, KGC_CAUSE_IDLE);
	else
		shrink_pool(heap, heap->policy.keep, true);
}

static void apply_limits(struct kgc_heap *heap)
{
	plan(heap);
	shrink_pool(heap, heap->policy.keep, false);
	if (kgc_space_used(&heap->space) > (READ_ONCE(heap->director.soft_limit) ?: SIZE_MAX))
		kgc_director_request(heap, KGC_REQUEST_SQUEEZE, KGC_CAUSE_SOFT_LIMIT);
}

static bool has_collecting(struct kgc_heap *heap)
{
	return has_request(heap) || cycle_is_due(heap) || heap->marking.active[KGC_OLD];
}

static bool is_wanted(struct kgc_heap *heap, unsigned long nudges)
{
	return kgc_heap_error(heap) || has_collecting(heap) ||
	       (READ_ONCE(heap->director.nudges) & nudges);
}

/* Returns when the next tick is due. A tidy heap has none until the program writes. */
static unsigned long rest(struct kgc_heap *heap, unsigned long next_tick)
{
	struct kgc_director *director = &heap->director;

	if (kgc_idle_is_tidy(&director->idle)) {
		wait_event_interruptible(director->wait, is_wanted(heap, ~0UL));
		kgc_idle_wake(&director->idle);
		return jiffies + KGC_TICK_SECONDS * HZ;
	}
	if (time_before(jiffies, next_tick))
		wait_event_interruptible_timeout(director->wait, is_wanted(heap, URGENT_NUDGES),
						 max_t(long, next_tick - jiffies, 1));
	return next_tick;
}

static void direct(void *arg)
{
	struct kgc_heap *heap = arg;
	struct kgc_director *director = &heap->director;
	unsigned long next_tick = jiffies;

	for (;;) {
		next_tick = rest(heap, next_tick);
		if (kgc_heap_error(heap))
			break;
		mutex_lock(&director->quiescence);
		kgc_director_breathe(heap);
		if (take_nudge(heap, KGC_NUDGE_LIMITS))
			apply_limits(heap);
		if (take_nudge(heap, KGC_NUDGE_REAP))
			kgc_handshake(heap, &heap->phase, 0);

		WRITE_ONCE(director->working, true);
		if (has_collecting(heap))
			collect(heap);
		if (time_after_eq(jiffies, next_tick) && !kgc_heap_error(heap)) {
			tick(heap);
			next_tick = jiffies + KGC_TICK_SECONDS * HZ;
		}
		WRITE_ONCE(director->working, false);
		mutex_unlock(&director->quiescence);
	}
	kgc_threads_arm_all(heap);
}

static bool ask_for_relief(void *arg)
{
	struct kgc_heap *heap = arg;
	size_t committed = kgc_space_committed(&heap->space);

	/* This also keeps the director asleep until a thread has attached. */
	if (committed <= heap->space.floor_bytes)
		return false;
	heap->director.pressed_at = committed;
	kgc_director_request(heap, KGC_REQUEST_RELIEVE, KGC_CAUSE_PRESSURE);
	return true;
}

int kgc_director_start(struct kgc_heap *heap)
{
	struct kgc_runner *runner;

	if (kgc_pressure_watch(heap->owner, ask_for_relief, heap))
		return -ENOMEM;
	kgc_policy_init(&heap->policy);
	plan(heap);
	heap->director.cycle_end_ns = ktime_get_ns();
	/* It stays asleep, and so does not look at its runner, until a thread has attached. */
	runner = kgc_runner_start(heap->owner, 0, direct, heap);
	if (IS_ERR(runner))
		return PTR_ERR(runner);
	heap->director.runner = runner;
	return 0;
}

void kgc_director_interrupt(struct kgc_heap *heap)
{
	if (heap->director.runner)
		kgc_runner_interrupt(heap->director.runner);
}

void kgc_director_join(struct kgc_heap *heap)
{
	if (heap->director.runner)
		kgc_runner_join(heap->director.runner);
}
