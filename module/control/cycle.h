/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One cycle, from the first handshake to the last copy. Documentation/design.rst
 * explains the steps.
 */
#ifndef KGC_CONTROL_CYCLE_H
#define KGC_CONTROL_CYCLE_H

#include "control/policy.h"

struct kgc_collector;

/**
 * struct kgc_cycle - what a cycle is to do
 * @full: Collect the old generation too, which finishes its marking if that is on.
 * @yield: If given and it says so during marking, the cycle goes on as a minor one,
 *	and leaves old marking on.
 * @for_stall: A thread is waiting for memory. Weak loads then keep nothing alive, and nor does a
 *	doubtful root in a tight cycle.
 * @survey: Stream the live objects to the reader that is waiting. The cycle is a full one that
 *	does not yield, and no old marking is on.
 * @compaction: How much to move.
 * @outcome: What it found.
 */
struct kgc_cycle {
	bool full;
	bool for_stall;
	bool survey;
	const struct kgc_yield *yield;
	enum kgc_compaction compaction;
	struct kgc_outcome outcome;
};

/* Returns 0 or the heap's error. */
int kgc_cycle_run(struct kgc_collector *gc, struct kgc_cycle *cycle);

/* Adds to @outcome what the regions hold, as the last step of a cycle does. */
void kgc_cycle_take_stock(struct kgc_collector *gc, struct kgc_outcome *outcome);

/* Goes on with old marking between cycles. Returns whether it has run out of work. */
bool kgc_cycle_mark_old(struct kgc_collector *gc, const struct kgc_yield *yield);

#endif /* KGC_CONTROL_CYCLE_H */
