// SPDX-License-Identifier: GPL-2.0
#include <linux/ktime.h>
#include <linux/sched.h>

#include "gc/cycle.h"
#include "gc/heap.h"
#include "gc/remembered.h"
#include "gc/roots.h"
#include "heap/cards.h"

static bool is_covered(struct kgc_heap *heap, const struct kgc_region *region)
{
	return kgc_marking_covers(&heap->marking, region);
}

static void mark_root(struct kgc_heap *heap, struct kgc_region *region, unsigned long at)
{
	kgc_mark(kgc_marking_director(heap), region, region->offset + at);
}

/* Every reference has an old colour, so that mask logs them all. */
static u64 log_mask(const struct kgc_heap *heap, int gen)
{
	return kgc_colours(&heap->space.layout, gen);
}

static void set_ending_old(struct kgc_marking *marking, bool ending)
{
	WRITE_ONCE(marking->ending_old, ending);
	WRITE_ONCE(marking->tracing_old, ending);
}

/* Steps 1 to 4. */
static int take_roots(struct kgc_heap *heap, struct kgc_phase *phase, const struct kgc_cycle *cycle)
{
	const struct kgc_root_visitor mark_roots = {
		.wants = is_covered,
		.visit = mark_root,
		.trust = cycle->last_resort ? KGC_TRUST_CHEAP : KGC_TRUST_LIKELY,
	};
	struct kgc_marking *marking = &heap->marking;
	bool full = cycle->full;

	kgc_cards_clean(&heap->space, !phase->card_table);
	kgc_pins_sweep(heap);

	phase->log_mask = log_mask(heap, full || marking->active[KGC_OLD] ? KGC_OLD : KGC_YOUNG);
	phase->flags |= KGC_THREAD_LOG_STORED;
	if (kgc_handshake(heap, phase, 0))
		return kgc_heap_error(heap);

	/* What was logged for old marking since the last cycle must not keep young garbage. */
	kgc_marking_read_logs(heap);
	marking->active[KGC_YOUNG] = true;
	marking->active[KGC_OLD] |= full;
	set_ending_old(marking, full);

	/*
	 * This round also completes every store that overlapped a thread that was not
	 * yet logging. A store whose card misses the scan is logged, and counts.
	 */
	phase->card_table = !phase->card_table;
	if (kgc_handshake(heap, phase, 0))
		return kgc_heap_error(heap);

	kgc_finalizers_mark_queue(heap);
	kgc_eden_begin_cycle(heap);
	phase->flags &= ~KGC_THREAD_LOG_STORED;
	if (!kgc_stacks_handshake(heap, phase, KGC_ASK_BUFFER))
		kgc_roots_drain(heap, &mark_roots);
	return kgc_heap_error(heap);
}

/* @precise says that the cards have not been used. */
static int drain(struct kgc_heap *heap, struct kgc_cycle *cycle, bool precise)
{
	if (kgc_marking_drain(heap, cycle->full ? cycle->yield : NULL) || kgc_heap_error(heap))
		return kgc_heap_error(heap);

	cycle->full = false;
	set_ending_old(&heap->marking, false);
	kgc_weak_postpone_old(heap);
	if (precise)
		kgc_remembered_begin(heap);
	kgc_marking_drain(heap, NULL);
	return kgc_heap_error(heap);
}

static long progress(const struct kgc_heap *heap)
{
	const struct kgc_marking *marking = &heap->marking;

	return atomic_long_read(&marking->scanned[KGC_YOUNG]) +
	       atomic_long_read(&marking->scanned[KGC_OLD]);
}

/* Step 5. It ends after a round that began with nothing grey and marked nothing. */
static int mark(struct kgc_heap *heap, struct kgc_cycle *cycle, struct kgc_phase *phase,
		bool precise)
{
	struct kgc_marking *marking = &heap->marking;
	bool was_full;
	long before;
	int err;

	if (!precise)
		kgc_remembered_begin(heap);
	err = drain(heap, cycle, precise);
	do {
		before = progress(heap);
		was_full = cycle->full;
		if (kgc_weak_open(heap))
			phase->flags |= KGC_THREAD_ASK_WEAK;
		err = err ?: kgc_handshake(heap, phase, 0) ?: drain(heap, cycle, precise);
		if (err)
			return err;
	} while (progress(heap) != before || cycle->full != was_full || !kgc_weak_close(heap));

	kgc_delay_point(KGC_PER_STEP);
	marking->closed = true;
	kgc_finalizers_rescue(heap);
	marking->closed = false;
	marking->active[KGC_YOUNG] = false;
	marking->active[KGC_OLD] &= !cycle->full;
	set_ending_old(marking, false);
	return kgc_heap_error(heap);
}

/* Steps 7 and 8. A generation in which nothing moves keeps its colour. */
static int relocate(struct kgc_heap *heap, struct kgc_phase *phase)
{
	const bool *moving = heap->relocation.moving;
	bool old_marking = heap->marking.active[KGC_OLD];
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		if (moving[gen])
			phase->colours ^= kgc_colours(&heap->space.layout, gen);
	phase->log_mask = old_marking ? log_mask(heap, KGC_OLD) : 0;
	phase->flags &= ~KGC_THREAD_ASK_WEAK;

	if (!moving[KGC_YOUNG] && !moving[KGC_OLD])
		kgc_handshake(heap, phase, 0);
	else if (!kgc_stacks_handshake(heap, phase, 0))
		kgc_relocation_run(heap);
	if (!old_marking)
		kgc_marking_discard(heap);
	return kgc_heap_error(heap);
}

static void trim_regions(struct kgc_heap *heap)
{
	struct kgc_region *region;
	unsigned long index;

	heap->relocation.targets[KGC_OLD].region = NULL;
	kgc_for_each_region(&heap->space, region, index) {
		/* Threads may be allocating in the others, or the kernel zeroing there. */
		if (!region->fresh && !region->large && !region->walkable &&
		    kgc_policy_is_sparse(atomic_long_read(&region->live_bytes), region->committed,
					 true))
			kgc_space_trim(&heap->space, region);
		cond_resched();
	}
}

static void take_stock(struct kgc_heap *heap, struct kgc_survey *survey)
{
	size_t live[KGC_GENERATIONS] = {};
	struct kgc_region *region;
	unsigned long index;

	kgc_for_each_region(&heap->space, region, index) {
		if (region->fresh)
			continue;
		live[region->state] += atomic_long_read(&region->live_bytes);
		/* The holes of a recycled region count as allocation when they are handed out. */
		survey->base += region->walkable ? atomic_long_read(&region->live_bytes) :
						   region->committed;
		if (region->state == KGC_OLD)
			survey->old += region->committed;
	}
	survey->allocated = kgc_eden_handed(&heap->eden);
	kgc_count(heap, set, bytes_live, live[KGC_YOUNG] + live[KGC_OLD]);
	kgc_count(heap, set, bytes_old, live[KGC_OLD]);
}

static void count_cycle(struct kgc_heap *heap, const struct kgc_survey *survey)
{
	if (survey->full) {
		kgc_count(heap, add, full_ns, survey->busy_ns);
		kgc_count(heap, add, full_cycles, 1);
	} else {
		kgc_count(heap, add, minor_ns, survey->busy_ns);
		kgc_count(heap, add, minor_cycles, 1);
		kgc_count(heap, add, overlapped_cycles, heap->marking.active[KGC_OLD]);
	}
}

int kgc_cycle_run(struct kgc_heap *heap, struct kgc_cycle *cycle)
{
	bool precise = cycle->full && !heap->marking.active[KGC_OLD];
	struct kgc_survey *survey = &cycle->survey;
	struct kgc_phase phase = heap->phase;
	u64 start = ktime_get_ns();
	u64 rooted, marked;
	int err;

	/* Only an idle heap's own cycles keep the watch for writes. */
	phase.flags &= survey->was_due ? 0 : KGC_THREAD_REPORT_WRITE;
	kgc_journal_begin(heap, cycle->full);
	err = take_roots(heap, &phase, cycle);
	rooted = ktime_get_ns();
	kgc_journal_end_stage(heap, KGC_STAGE_ROOTS);
	err = err ?: mark(heap, cycle, &phase, precise);
	if (!err && precise && cycle->full)
		kgc_census_take_if_wanted(heap);
	marked = ktime_get_ns();
	kgc_journal_end_stage(heap, KGC_STAGE_MARK);
	err = err ?: kgc_select(heap, cycle->full, cycle->compaction, survey);
	kgc_journal_end_stage(heap, KGC_STAGE_SELECT);
	err = err ?: relocate(heap, &phase);
	if (err)
		return err;
	kgc_count(heap, add, mark_ns, marked - rooted);
	kgc_count(heap, add, relocate_ns, ktime_get_ns() - marked);

	if (cycle->compaction != KGC_COMPACT_SPARSE || heap->stress)
		trim_regions(heap);
	take_stock(heap, survey);
	kgc_eden_end_cycle(heap);
	survey->full = cycle->full;
	survey->busy_ns = ktime_get_ns() - start;
	kgc_journal_end(heap, cycle->full);
	count_cycle(heap, survey);
	return 0;
}

bool kgc_cycle_mark_old(struct kgc_heap *heap, bool (*yield)(struct kgc_heap *heap))
{
	u64 start = ktime_get_ns();
	bool drained;
	u64 ns;

	WRITE_ONCE(heap->marking.tracing_old, true);
	drained = kgc_marking_drain(heap, yield);
	WRITE_ONCE(heap->marking.tracing_old, false);
	ns = ktime_get_ns() - start;
	kgc_count(heap, add, mark_ns, ns);
	kgc_count(heap, add, full_ns, ns);
	return drained;
}
