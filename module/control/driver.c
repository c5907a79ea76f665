// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/jiffies.h>
#include <linux/ktime.h>
#include <linux/sched.h>

#include "control/collector.h"
#include "control/cycle.h"
#include "control/reap.h"
#include "os/kthread.h"
#include "os/owner.h"

/* A write can wait for the next tick. */
#define URGENT_EVENTS	(~BIT(KGC_EVENT_WROTE))

/*
 * Metadata, page tables and the rest of the program take this share of the heap, the same
 * again of any new memory, and at least this much.
 */
#define OVERHEAD_SHARE		16
#define MIN_OVERHEAD		SZ_2M

/* After a minor cycle, old marking is left alone for this share of the time that it took. */
#define OLD_TURN_SHARE		2

/* A full cycle should have marked the young generation in the time of this many minor ones. */
#define YOUNG_MARKING_MINORS	2

/*
 * A cycle that is to end an old marking may give way this many times. In a full heap
 * each does so at once, and the minor cycle that is left frees nothing.
 */
#define YIELDING_ENDINGS	2

/* A pool may be over its bound by this share before huge pages are split for it. */
#define UNSPLIT_SHARE		8

void kgc_driver_init(struct kgc_driver *driver, const struct kgc_ioc_init *init,
		     void (*discard)(struct kgc_collector *copy))
{
	driver->discard = discard;
	driver->soft_limit = init->soft_limit;
	driver->trims_idle = !(init->flags & KGC_INIT_NO_IDLE_TRIM);
	kgc_idle_init(&driver->idle);
}

void kgc_driver_set_soft_limit(struct kgc_collector *gc, size_t bytes)
{
	WRITE_ONCE(gc->driver.soft_limit, bytes);
	kgc_events_post(&gc->heap.events, KGC_EVENT_LIMITS);
}

static size_t soft_limit(const struct kgc_collector *gc)
{
	return READ_ONCE(gc->driver.soft_limit) ?: SIZE_MAX;
}

static void plan(struct kgc_collector *gc)
{
	size_t headroom = kgc_owner_headroom(gc->heap.owner);
	size_t total = kgc_space_usable(&gc->heap.space) + headroom;
	struct kgc_limits limits = {
		.hard = kgc_heap_follow_limit(&gc->heap),
		.soft = soft_limit(gc),
		.safe = total - min(total, (headroom + total) / OVERHEAD_SHARE + MIN_OVERHEAD),
		.min = gc->heap.space.min_bytes,
	};

	kgc_policy_plan(&gc->policy, &limits);
	if (kgc_snapshots_are_taking(&gc->snapshots))
		kgc_policy_widen(&gc->policy, &limits);
	kgc_pool_set_bounds(&gc->pool, gc->policy.keep, gc->policy.goal, gc->policy.safe);
}

static bool has_urgent_work(struct kgc_collector *gc)
{
	return kgc_requests_are_waiting(&gc->requests) || kgc_pacer_cycle_is_due(&gc->pacer);
}

static bool may_go_on(struct kgc_collector *gc, bool may_stop)
{
	kgc_kthread_pause();
	cond_resched();
	return !kgc_heap_error(&gc->heap) && !(may_stop && has_urgent_work(gc));
}

/* Huge pages are split only down to @split_limit. Returns what the host has refused to give up. */
static size_t shrink_and_split(struct kgc_collector *gc, size_t limit, size_t split_limit,
			       bool may_stop)
{
	struct kgc_space *space = &gc->heap.space;
	struct kgc_split_pass pass = {};

	while (may_go_on(gc, may_stop))
		if (!kgc_space_shrink(space, limit) &&
		    !kgc_space_split_next(space, &pass, split_limit))
			break;
	return pass.refused;
}

static void shrink_pool(struct kgc_collector *gc, size_t limit, bool may_stop)
{
	size_t split_limit = min3(limit + limit / UNSPLIT_SHARE, soft_limit(gc), gc->policy.safe);

	shrink_and_split(gc, limit, split_limit, may_stop);
}

/* A large object cannot use the free parts of huge pages, and its thread cannot split them. */
static void make_way_for_large(struct kgc_collector *gc)
{
	struct kgc_space *space = &gc->heap.space;
	size_t bytes = READ_ONCE(gc->pacer.large_bytes), max_bytes = READ_ONCE(space->max_bytes);
	size_t most = min(max_bytes + kgc_space_min_pooled(space), gc->policy.safe);
	size_t limit = most - min(most, bytes), refused = 0;

	if (gc->heap.grows_huge && bytes && kgc_space_used(space) + bytes <= max_bytes)
		refused = shrink_and_split(gc, limit, limit, false);
	WRITE_ONCE(space->unsplittable, refused);
}

static void run_cycle(struct kgc_collector *gc, struct kgc_cycle *cycle)
{
	struct kgc_driver *driver = &gc->driver;
	u64 now, filling_ns = gc->pool.filling_ns;

	cycle->for_stall = kgc_pacer_stalled(&gc->pacer);
	kgc_fork_is_sharing(gc);
	kgc_external_begin_cycle(&gc->pacer.external);
	kgc_pacer_note_cycle_edge(&gc->pacer);
	if (kgc_cycle_run(gc, cycle))
		return;
	now = ktime_get_ns();
	cycle->outcome.period_ns = now - driver->cycle_end_ns;
	driver->cycle_end_ns = now;
	driver->old_turn_ns = !gc->marking.active[KGC_OLD] ? 0 :
			      now + cycle->outcome.busy_ns / OLD_TURN_SHARE;
	if (cycle->outcome.full)
		kgc_external_end_full_cycle(&gc->pacer.external);
	else
		driver->minor_ns = cycle->outcome.busy_ns;
	kgc_idle_note_cycle(&driver->idle);
	/* Growth is paid for once, so it must not make a larger nursery seem worthwhile. */
	cycle->outcome.busy_ns -= min(cycle->outcome.busy_ns, gc->pool.filling_ns - filling_ns);
	kgc_policy_learn(&gc->policy, &cycle->outcome);
	plan(gc);
	make_way_for_large(gc);
	kgc_pacer_note_cycle_edge(&gc->pacer);
	kgc_events_note_progress(&gc->heap.events);
}

static bool nursery_is_short(void *arg)
{
	struct kgc_collector *gc = arg;
	u64 now = ktime_get_ns();

	/* The young part has to be marked in any case, so only want of room cuts that short. */
	return now >= gc->driver.old_turn_ns &&
	       kgc_policy_nursery_is_short(&gc->policy, kgc_space_used(&gc->heap.space),
					   now >= gc->driver.young_marked_ns &&
					   kgc_pacer_cycle_is_due(&gc->pacer) ? SIZE_MAX : 0);
}

static void run_policy_cycle(struct kgc_collector *gc, bool full, bool was_due)
{
	const struct kgc_yield yield = { nursery_is_short, gc };
	struct kgc_cycle cycle = {
		.full = full,
		.yield = gc->driver.endings > YIELDING_ENDINGS ? NULL : &yield,
		.compaction = full && gc->policy.pressed ? KGC_COMPACT_TIGHTLY : KGC_COMPACT_SPARSE,
		.outcome.was_due = was_due,
	};

	gc->driver.young_marked_ns = ktime_get_ns() + YOUNG_MARKING_MINORS * gc->driver.minor_ns;
	run_cycle(gc, &cycle);
}

static void run_whole_cycle(struct kgc_collector *gc, bool full, enum kgc_compaction compaction)
{
	struct kgc_cycle cycle = { .full = full, .compaction = compaction };

	cycle.survey = full && !gc->marking.active[KGC_OLD] && kgc_snapshots_take(&gc->snapshots);
	if (cycle.survey)
		plan(gc);
	run_cycle(gc, &cycle);
	if (cycle.survey)
		kgc_snapshots_finish(&gc->snapshots);
}

static void run_due_cycle(struct kgc_collector *gc)
{
	bool full = gc->policy.wants_full || kgc_external_wants_full(&gc->pacer.external);

	if (!gc->policy.clogged) {
		run_policy_cycle(gc, full && !gc->marking.active[KGC_OLD], true);
		return;
	}
	/* The first promotes the residents, and the second can move them. */
	run_whole_cycle(gc, true, KGC_COMPACT_TIGHTLY);
	run_whole_cycle(gc, true, KGC_COMPACT_TIGHTLY);
}

static void run_request(struct kgc_collector *gc, enum kgc_request request)
{
	if (request == KGC_REQUEST_ROOM) {
		run_due_cycle(gc);
		return;
	}
	/* A marking that began before the request keeps what has died since. */
	if (request >= KGC_REQUEST_FULL && gc->marking.active[KGC_OLD])
		run_whole_cycle(gc, true, KGC_COMPACT_SPARSE);
	run_whole_cycle(gc, request >= KGC_REQUEST_FULL,
			request >= KGC_REQUEST_SQUEEZE ? KGC_COMPACT_TIGHTLY : KGC_COMPACT_SPARSE);
	if (request < KGC_REQUEST_TRIM) {
		shrink_pool(gc, gc->policy.keep, false);
		return;
	}

	shrink_pool(gc, 0, false);
	/* Only another marking frees the forwarding tables. */
	if (gc->heap.tables[KGC_YOUNG].index || gc->heap.tables[KGC_OLD].index)
		run_whole_cycle(gc, true, KGC_COMPACT_NOTHING);
	shrink_pool(gc, 0, false);
	kgc_chunks_shrink(&gc->heap.chunks);
}

/* Returns whether the program has written since the last call. */
static bool watch_for_writes(struct kgc_collector *gc)
{
	struct kgc_phase phase = gc->heap.phase;

	if (!kgc_events_take(&gc->heap.events, KGC_EVENT_WROTE) &&
	    (phase.flags & KGC_THREAD_REPORT_WRITE))
		return false;
	phase.flags |= KGC_THREAD_REPORT_WRITE;
	kgc_handshake(&gc->handshake, &phase, 0);
	return true;
}

/* Compacting pages that another process shares would double them, as would marking a borrower. */
static void give_back(struct kgc_collector *gc)
{
	if (!kgc_fork_is_sharing(gc)) {
		run_request(gc, KGC_REQUEST_TRIM);
		return;
	}
	if (gc->log.cause != KGC_CAUSE_IDLE)
		run_request(gc, gc->fork.has_inherited ? KGC_REQUEST_MINOR : KGC_REQUEST_FULL);
	shrink_pool(gc, 0, false);
}

static void tidy(struct kgc_collector *gc, enum kgc_cause cause)
{
	size_t before = gc->policy.base;
	u64 start = ktime_get_ns();

	gc->log.cause = cause;
	if (cause != KGC_CAUSE_IDLE || gc->driver.trims_idle)
		give_back(gc);
	kgc_idle_note_tidy(&gc->driver.idle, before, gc->policy.base, ktime_get_ns() - start);
}

static void relieve(struct kgc_collector *gc)
{
	size_t before = gc->driver.pressed_at, after;

	watch_for_writes(gc);
	tidy(gc, KGC_CAUSE_PRESSURE);
	/* What the program has allocated meanwhile counts only in the minimum heap. */
	after = gc->heap.space.min_bytes ? kgc_space_committed(&gc->heap.space) :
					   gc->policy.base;
	kgc_pressure_answer(gc->heap.owner, kgc_idle_rest_ns(&gc->driver.idle, before, after));
}

static void serve(struct kgc_collector *gc)
{
	enum kgc_request ordinary;
	bool pressed = kgc_requests_take(&gc->requests, &gc->log.cause, &ordinary) ==
		       KGC_REQUEST_RELIEVE;
	/* Otherwise relief is a trim, which serves every other request too. */
	bool is_mild = pressed && kgc_fork_is_sharing(gc);

	if (ordinary && (!pressed || is_mild))
		run_request(gc, ordinary);
	if (pressed)
		relieve(gc);
}

static bool old_marking_must_wait(void *arg)
{
	struct kgc_collector *gc = arg;

	return ktime_get_ns() >= gc->driver.old_turn_ns &&
	       (has_urgent_work(gc) || READ_ONCE(gc->fork.wanted));
}

/* Old marking gets a turn after every cycle, so that it ends however many there are. */
static void collect(struct kgc_collector *gc)
{
	const struct kgc_yield yield = { old_marking_must_wait, gc };
	bool marked = gc->marking.active[KGC_OLD] && kgc_cycle_mark_old(gc, &yield);

	gc->log.cause = marked ? KGC_CAUSE_MARKED : KGC_CAUSE_ALLOCATION;
	gc->driver.endings = gc->marking.active[KGC_OLD] ? gc->driver.endings + marked : 0;
	if (marked)
		run_policy_cycle(gc, true, false);
	else if (kgc_requests_are_waiting(&gc->requests))
		serve(gc);
	else if (!kgc_heap_error(&gc->heap) &&
		 (!READ_ONCE(gc->fork.wanted) || kgc_pacer_cycle_is_due(&gc->pacer)))
		run_due_cycle(gc);
}

static void tick(struct kgc_collector *gc)
{
	bool wrote = watch_for_writes(gc);

	plan(gc);
	if (kgc_idle_tick(&gc->driver.idle, wrote))
		tidy(gc, KGC_CAUSE_IDLE);
	else
		shrink_pool(gc, gc->policy.keep, true);
}

static void apply_limits(struct kgc_collector *gc)
{
	plan(gc);
	shrink_pool(gc, gc->policy.keep, false);
	if (kgc_space_used(&gc->heap.space) > soft_limit(gc))
		kgc_request(&gc->requests, KGC_REQUEST_SQUEEZE, KGC_CAUSE_SOFT_LIMIT);
}

static void serve_fork(struct kgc_collector *gc)
{
	struct kgc_collector *unwanted = kgc_fork_serve(gc);

	if (unwanted)
		gc->driver.discard(unwanted);
}

static bool has_collecting(struct kgc_collector *gc)
{
	return has_urgent_work(gc) || gc->marking.active[KGC_OLD];
}

static bool is_wanted(struct kgc_collector *gc, unsigned long events)
{
	return kgc_heap_error(&gc->heap) || has_collecting(gc) ||
	       (READ_ONCE(gc->heap.events.pending) & events);
}

/* Returns when the next tick is due. A tidy heap has none until the program writes. */
static unsigned long rest(struct kgc_collector *gc, unsigned long next_tick)
{
	struct kgc_driver *driver = &gc->driver;

	if (kgc_idle_is_tidy(&driver->idle)) {
		wait_event_interruptible(gc->heap.events.driver_wait, is_wanted(gc, ~0UL));
		kgc_idle_wake(&driver->idle);
		return jiffies + KGC_TICK_SECONDS * HZ;
	}
	if (time_before(jiffies, next_tick))
		wait_event_interruptible_timeout(gc->heap.events.driver_wait,
						 is_wanted(gc, URGENT_EVENTS),
						 max_t(long, next_tick - jiffies, 1));
	return next_tick;
}

static void attend_to_events(struct kgc_collector *gc)
{
	kgc_pool_tend(&gc->pool);
	if (kgc_events_take(&gc->heap.events, KGC_EVENT_LIMITS))
		apply_limits(gc);
	if (kgc_events_take(&gc->heap.events, KGC_EVENT_REAP) &&
	    !kgc_handshake(&gc->handshake, &gc->heap.phase, 0))
		kgc_reap(gc);
	if (kgc_events_take(&gc->heap.events, KGC_EVENT_FORK))
		serve_fork(gc);
}

static void run_collecting(struct kgc_collector *gc, void (*fn)(struct kgc_collector *gc))
{
	WRITE_ONCE(gc->pacer.collecting, true);
	fn(gc);
	WRITE_ONCE(gc->pacer.collecting, false);
}

static void drive(void *arg)
{
	struct kgc_collector *gc = arg;
	unsigned long next_tick = jiffies;

	for (;;) {
		next_tick = rest(gc, next_tick);
		kgc_kthread_pause();
		if (kgc_heap_error(&gc->heap))
			break;
		mutex_lock(&gc->pacer.quiescence);
		attend_to_events(gc);
		if (has_collecting(gc))
			run_collecting(gc, collect);
		mutex_unlock(&gc->pacer.quiescence);
		/* A thread that wakes may take this CPU, and needs the lock to reopen holes. */
		kgc_requests_finish(&gc->requests);

		if (time_after_eq(jiffies, next_tick) && !kgc_heap_error(&gc->heap)) {
			mutex_lock(&gc->pacer.quiescence);
			run_collecting(gc, tick);
			mutex_unlock(&gc->pacer.quiescence);
			next_tick = jiffies + KGC_TICK_SECONDS * HZ;
		}
	}
	kgc_threads_arm_all(&gc->threads);
}

static bool ask_for_relief(void *arg)
{
	struct kgc_collector *gc = arg;
	size_t committed = kgc_space_committed(&gc->heap.space);

	/* This also keeps the driver asleep until a thread has attached. */
	if (committed <= gc->heap.space.min_bytes)
		return false;
	gc->driver.pressed_at = committed;
	kgc_request(&gc->requests, KGC_REQUEST_RELIEVE, KGC_CAUSE_PRESSURE);
	return true;
}

int kgc_driver_start(struct kgc_collector *gc)
{
	if (kgc_pressure_watch(gc->heap.owner, ask_for_relief, gc))
		return -ENOMEM;
	plan(gc);
	gc->driver.cycle_end_ns = ktime_get_ns();
	/* It does not look at its own kthread until a thread has attached and it has the heap. */
	return kgc_workers_start(&gc->workers, drive, gc);
}
