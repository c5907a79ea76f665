// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>
#include <linux/sched.h>

#include "base/loop.h"
#include "control/collector.h"
#include "control/cycle.h"
#include "control/reap.h"
#include "heap/cards.h"
#include "mark/mark.h"
#include "mark/owned.h"
#include "mark/remembered.h"
#include "mark/verify.h"
#include "mark/weak.h"
#include "relocate/evacuate.h"

/* Most markings end within this many rounds, and weak loads never wait for those. */
#define REVIVING_ROUNDS		4

/* Visiting a pin takes as long as scanning this much of a stack. */
#define BYTES_PER_PIN		64

/* The cards of this many regions take some tens of microseconds to clean. */
#define CLEANED_PER_STEP	256

/* Every reference has an old colour, so that mask logs them all. */
static u64 log_mask(const struct kgc_collector *gc, int gen)
{
	return kgc_colours(&gc->heap.space.layout, gen);
}

static void set_ending_old(struct kgc_marking *marking, bool ending)
{
	WRITE_ONCE(marking->ending_old, ending);
	WRITE_ONCE(marking->tracing_old, ending);
}

static void verify_cards(struct kgc_collector *gc, const struct kgc_phase *phase)
{
	struct kgc_suspect suspect;

	if (kgc_verify_find_suspect(&gc->heap, &suspect) &&
	    !kgc_handshake(&gc->handshake, phase, 0))
		kgc_verify_suspect(&gc->heap, &suspect);
}

static void clean_spare_cards(void *arg, struct kgc_region *region)
{
	struct kgc_heap *heap = arg;

	kgc_cards_clean(&heap->space, !heap->phase.card_table, region);
}

/* Steps 1 to 4. */
static int take_roots(struct kgc_collector *gc, struct kgc_phase *phase,
		      const struct kgc_cycle *cycle)
{
	struct kgc_marking *marking = &gc->marking;
	bool last_resort = cycle->for_stall && cycle->compaction == KGC_COMPACT_TIGHTLY;
	bool full = cycle->full;
	struct kgc_owned owned = {
		.marking = marking,
		.precise = full && !marking->active[KGC_OLD],
		.trust = last_resort ? KGC_TRUST_CHEAP : KGC_TRUST_LIKELY,
	};

	if (kgc_fork_claim(gc, full || marking->verify || gc->heap.stress ? KGC_CLAIM_ALL :
									     KGC_CLAIM_YOUNG))
		return kgc_heap_error(&gc->heap);
	kgc_loop_over_regions(&gc->workers, CLEANED_PER_STEP, clean_spare_cards, &gc->heap);
	kgc_reap(gc);

	phase->log_mask = log_mask(gc, full || marking->active[KGC_OLD] ? KGC_OLD : KGC_YOUNG);
	phase->flags |= KGC_THREAD_LOG_STORED;
	if (full)
		kgc_holes_forget(&gc->holes);
	/* A weak load in the very first handshake is enough to keep its target. */
	if (cycle->for_stall) {
		WRITE_ONCE(marking->ending_old, full);
		kgc_weak_withhold(marking);
		phase->flags |= KGC_THREAD_ASK_WEAK;
	}
	if (kgc_handshake(&gc->handshake, phase, 0))
		return kgc_heap_error(&gc->heap);

	/* What was logged for old marking since the last cycle must not keep young garbage. */
	kgc_marking_read_satb(marking);
	marking->active[KGC_YOUNG] = true;
	marking->active[KGC_OLD] |= full;
	set_ending_old(marking, full);

	/*
	 * This round also completes every store that overlapped a thread that was not
	 * yet logging. A store whose card misses the scan is logged, and counts.
	 */
	phase->card_table = !phase->card_table;
	if (kgc_handshake(&gc->handshake, phase, 0) || kgc_fork_claim(gc, KGC_CLAIM_DIRTY))
		return kgc_heap_error(&gc->heap);

	kgc_finalizers_mark_queues(&gc->finalizers);
	kgc_eden_begin_cycle(&gc->eden);
	phase->flags &= ~KGC_THREAD_LOG_STORED;
	gc->members.pass = (struct kgc_stack_pass){
		.all = owned.precise,
		.visitor = kgc_marking_stack_visitor(marking, owned.trust),
		.defer = kgc_owned_defer,
		.arg = &owned,
	};
	if (kgc_handshake(&gc->handshake, phase, KGC_ASK_ROOTS | KGC_ASK_TLAB))
		return kgc_heap_error(&gc->heap);
	kgc_marking_mark_roots(marking, &gc->roots, owned.trust);
	if (marking->verify || gc->heap.stress)
		verify_cards(gc, phase);
	return kgc_heap_error(&gc->heap);
}

/* @precise says that the cards have not been used. */
static int drain(struct kgc_collector *gc, struct kgc_cycle *cycle, bool precise)
{
	if (kgc_marking_drain(&gc->marking, cycle->full ? cycle->yield : NULL) ||
	    kgc_heap_error(&gc->heap))
		return kgc_heap_error(&gc->heap);

	cycle->full = false;
	set_ending_old(&gc->marking, false);
	kgc_weak_postpone_old(&gc->marking);
	if (precise)
		kgc_remembered_begin(&gc->marking);
	kgc_marking_drain(&gc->marking, NULL);
	return kgc_heap_error(&gc->heap);
}

static long progress(const struct kgc_collector *gc)
{
	const struct kgc_marking *marking = &gc->marking;

	return atomic_long_read(&marking->scanned[KGC_YOUNG]) +
	       atomic_long_read(&marking->scanned[KGC_OLD]);
}

/* Step 5. It ends after a round that began with nothing grey and marked nothing. */
static int mark(struct kgc_collector *gc, struct kgc_cycle *cycle, struct kgc_phase *phase,
		bool precise)
{
	struct kgc_marking *marking = &gc->marking;
	unsigned int rounds = 0;
	bool was_full;
	long before;
	int err;

	if (!precise)
		kgc_remembered_begin(&gc->marking);
	err = drain(gc, cycle, precise);
	cycle->outcome.root_bytes = kgc_roots_take_scanned(&gc->roots) +
				    atomic_long_read(&gc->members.nr_pins) * BYTES_PER_PIN +
				    kgc_weak_undecided_bytes(marking);
	do {
		before = progress(gc);
		was_full = cycle->full;
		if (kgc_weak_open(marking)) {
			phase->flags |= KGC_THREAD_ASK_WEAK;
			if (++rounds > REVIVING_ROUNDS)
				kgc_weak_withhold(marking);
		}
		err = err ?: kgc_handshake(&gc->handshake, phase, 0) ?: drain(gc, cycle, precise);
		if (err)
			return err;
	} while (progress(gc) != before || cycle->full != was_full ||
		 !kgc_weak_close(&gc->marking));

	kgc_delay_point(KGC_PER_STEP);
	marking->closed = true;
	kgc_finalizers_rescue(&gc->finalizers);
	if (!kgc_heap_error(&gc->heap))
		kgc_owned_orphan(marking, &gc->members);
	marking->closed = false;
	marking->active[KGC_YOUNG] = false;
	marking->active[KGC_OLD] &= !cycle->full;
	set_ending_old(marking, false);
	kgc_pacer_note_marking(&gc->pacer);
	return kgc_heap_error(&gc->heap);
}

/* Nobody reads the logs during a survey, so the threads stop writing them first. Model: weak. */
static int survey(struct kgc_collector *gc, struct kgc_phase *phase)
{
	phase->log_mask = 0;
	phase->flags &= ~KGC_THREAD_ASK_WEAK;
	if (kgc_handshake(&gc->handshake, phase, 0))
		return kgc_heap_error(&gc->heap);
	kgc_satb_discard(&gc->satb);
	kgc_snapshots_survey(&gc->snapshots);
	return kgc_heap_error(&gc->heap);
}

/* Step 6. */
static int choose_regions(struct kgc_collector *gc, struct kgc_cycle *cycle)
{
	const struct kgc_selection_plan plan = {
		.full = cycle->full,
		.old_marking = gc->marking.active[KGC_OLD],
		.tenure = gc->policy.tenure,
		.compaction = cycle->compaction,
	};

	return kgc_select(&gc->relocation, &plan, &cycle->outcome.survival);
}

/* Steps 7 and 8. A generation in which nothing moves keeps its colour. */
static int relocate(struct kgc_collector *gc, struct kgc_phase *phase)
{
	const bool *moving = gc->relocation.moving;
	bool old_marking = gc->marking.active[KGC_OLD];
	struct kgc_keeper keeper = { &gc->relocation };
	struct kgc_held held = {};
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		if (moving[gen])
			phase->colours ^= kgc_colours(&gc->heap.space.layout, gen);
	phase->log_mask = old_marking ? log_mask(gc, KGC_OLD) : 0;
	phase->flags &= ~KGC_THREAD_ASK_WEAK;
	gc->members.pass = (struct kgc_stack_pass){ moving[KGC_OLD], kgc_keeper_visitor(&keeper) };

	if (!moving[KGC_YOUNG] && !moving[KGC_OLD])
		kgc_handshake(&gc->handshake, phase, 0);
	else if (!kgc_handshake(&gc->handshake, phase, KGC_ASK_ROOTS))
		held = kgc_evacuate(&gc->relocation, &gc->roots);
	gc->log.open.on_stacks = atomic_long_read(&keeper.count) + held.by_stacks;
	gc->log.open.pinned = held.by_pins;
	gc->log.open.immobile = held.as_immobile;
	if (!old_marking)
		kgc_marking_discard(&gc->marking);
	return kgc_heap_error(&gc->heap);
}

void kgc_cycle_take_stock(struct kgc_collector *gc, struct kgc_outcome *outcome)
{
	size_t bytes, live[KGC_GENERATIONS] = {};
	struct kgc_region *region;
	unsigned long index;

	kgc_for_each_region(&gc->heap.space, region, index) {
		if (region->fresh)
			continue;
		bytes = atomic_long_read(&region->live_bytes);
		live[region->state] += bytes;
		/* The holes of a recycled region count as allocation when they are handed out. */
		outcome->base += region->walkable ? bytes : region->committed;
		outcome->holes += region->walkable ? region->committed - bytes : 0;
		if (region->state == KGC_OLD)
			outcome->old += region->committed;
		else if (!region->walkable)
			outcome->gaps += region->committed - min(bytes, region->committed);
	}
	outcome->reusable = kgc_holes_bytes(&gc->holes);
	outcome->allocated = kgc_eden_handed(&gc->eden);
	kgc_count(&gc->heap, set, bytes_live, live[KGC_YOUNG] + live[KGC_OLD]);
	kgc_count(&gc->heap, set, bytes_old, live[KGC_OLD]);
}

static void count_cycle(struct kgc_collector *gc, const struct kgc_outcome *outcome)
{
	if (outcome->full) {
		kgc_count(&gc->heap, add, full_ns, outcome->busy_ns);
		kgc_count(&gc->heap, add, full_cycles, 1);
	} else {
		kgc_count(&gc->heap, add, minor_ns, outcome->busy_ns);
		kgc_count(&gc->heap, add, minor_cycles, 1);
		kgc_count(&gc->heap, add, overlapped_cycles, gc->marking.active[KGC_OLD]);
	}
}

int kgc_cycle_run(struct kgc_collector *gc, struct kgc_cycle *cycle)
{
	bool precise = cycle->full && !gc->marking.active[KGC_OLD];
	struct kgc_outcome *outcome = &cycle->outcome;
	struct kgc_phase phase = gc->heap.phase;
	u64 start = ktime_get_ns();
	u64 failures = READ_ONCE(gc->heap.stats.total.copy_failures);
	u64 rooted, marked;
	int err;

	/* Only an idle heap's own cycles keep the watch for writes. */
	phase.flags &= outcome->was_due ? 0 : KGC_THREAD_REPORT_WRITE;
	kgc_cycle_log_begin(&gc->log, cycle->full);
	err = take_roots(gc, &phase, cycle);
	rooted = ktime_get_ns();
	kgc_cycle_log_end_stage(&gc->log, KGC_STAGE_ROOTS);
	err = err ?: mark(gc, cycle, &phase, precise);
	if (!err && precise && cycle->full)
		kgc_census_take_if_wanted(&gc->census, gc->log.open.number);
	if (!err && cycle->survey)
		err = survey(gc, &phase);
	marked = ktime_get_ns();
	kgc_cycle_log_end_stage(&gc->log, KGC_STAGE_MARK);
	err = err ?: choose_regions(gc, cycle);
	kgc_cycle_log_end_stage(&gc->log, KGC_STAGE_SELECT);
	err = err ?: relocate(gc, &phase);
	if (err)
		return err;
	kgc_count(&gc->heap, add, mark_ns, marked - rooted);
	kgc_count(&gc->heap, add, relocate_ns, ktime_get_ns() - marked);

	if (cycle->compaction != KGC_COMPACT_SPARSE || gc->heap.stress)
		kgc_trim_regions(&gc->relocation);
	kgc_cycle_take_stock(gc, outcome);
	kgc_eden_end_cycle(&gc->eden);
	outcome->full = cycle->full;
	outcome->old_marking = gc->marking.active[KGC_OLD];
	outcome->copies_failed = READ_ONCE(gc->heap.stats.total.copy_failures) != failures;
	outcome->busy_ns = ktime_get_ns() - start;
	kgc_cycle_log_end(&gc->log, cycle->full, gc->marking.active[KGC_OLD]);
	count_cycle(gc, outcome);
	return 0;
}

bool kgc_cycle_mark_old(struct kgc_collector *gc, const struct kgc_yield *yield)
{
	u64 start = ktime_get_ns();
	bool drained;
	u64 ns;

	WRITE_ONCE(gc->marking.tracing_old, true);
	/* Threads may log faster than a turn reads, and the cycle that ends it reads the rest. */
	drained = kgc_marking_drain(&gc->marking, yield) ||
		  (!kgc_marking_grey_bytes(&gc->marking, KGC_OLD) &&
		   !gc->marking.overflowed[KGC_OLD] && !kgc_heap_error(&gc->heap));
	WRITE_ONCE(gc->marking.tracing_old, false);
	ns = ktime_get_ns() - start;
	kgc_count(&gc->heap, add, mark_ns, ns);
	kgc_count(&gc->heap, add, full_ns, ns);
	return drained;
}
