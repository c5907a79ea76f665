/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The driver: the kernel thread that decides what the collector does next, and does it. It
 * runs the cycles that threads ask for and those that the policy finds due, and tidies an
 * idle heap.
 */
#ifndef KGC_CONTROL_DRIVER_H
#define KGC_CONTROL_DRIVER_H

#include <linux/kgc.h>

#include "control/idle.h"

struct kgc_collector;

/**
 * struct kgc_driver - its state
 * @trims_idle: Whether a heap that has gone quiet is tidied.
 * @soft_limit: The owner's, or 0.
 * @cycle_end_ns: When the last cycle ended.
 * @old_turn_ns: Until when old marking goes on even if a cycle is due.
 * @minor_ns: How long the last minor cycle took.
 * @young_marked_ns: By when a full cycle should have marked the young generation.
 * @endings: How many cycles, with the present one, have set out to end this old marking.
 * @pressed_at: The memory that was committed when reclaim last asked for some.
 * @idle: See idle.h.
 * @discard: Frees a copy for a fork that nobody wants any more.
 */
struct kgc_driver {
	bool trims_idle;
	size_t soft_limit;
	u64 cycle_end_ns;
	u64 old_turn_ns;
	u64 minor_ns;
	u64 young_marked_ns;
	unsigned int endings;
	size_t pressed_at;
	struct kgc_idle idle;
	void (*discard)(struct kgc_collector *copy);
};

void kgc_driver_init(struct kgc_driver *driver, const struct kgc_ioc_init *init,
		     void (*discard)(struct kgc_collector *copy));
int kgc_driver_start(struct kgc_collector *gc);
void kgc_driver_set_soft_limit(struct kgc_collector *gc, size_t bytes);

#endif /* KGC_CONTROL_DRIVER_H */
