/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Parallel loops, for the driver's steps that grow with the heap or with its threads. A short one
 * is over before any other worker is woken. Both return early if the heap ends.
 */
#ifndef KGC_BASE_LOOP_H
#define KGC_BASE_LOOP_H

#include "base/workers.h"

/*
 * The worker threads call @step until one finds nothing left. Each call does some tens of
 * microseconds of work. @prepare is optional, and as in &struct kgc_job.
 */
void kgc_loop_until_done(struct kgc_workers *workers, kgc_step_fn prepare, kgc_step_fn step,
			 void *arg);

/* They call @fn once for each young or old region, @per_step of them at a time. */
void kgc_loop_over_regions(struct kgc_workers *workers, unsigned int per_step,
			   void (*fn)(void *arg, struct kgc_region *region), void *arg);

#endif /* KGC_BASE_LOOP_H */
