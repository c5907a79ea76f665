/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Noting the roots of one thread: its registers, and every stack that it is using.
 */
#ifndef KGC_MUTATOR_THREAD_ROOTS_H
#define KGC_MUTATOR_THREAD_ROOTS_H

#include "mutator/stacks.h"
#include "os/task.h"

/* For the calling thread. Returns 0, or an error after which the scan must be repeated. */
int kgc_thread_scan_own_roots(struct kgc_thread *thread, struct kgc_stacks *stacks);

/*
 * For the driver, about a thread that is quiet. With @insist it takes the thread's CPU if
 * need be. Returns false if the thread ran meanwhile, or the scan failed.
 */
bool kgc_thread_scan_roots(struct kgc_thread *thread, struct kgc_stacks *stacks,
			   struct kgc_snapshot *snapshot, bool insist);

#endif /* KGC_MUTATOR_THREAD_ROOTS_H */
