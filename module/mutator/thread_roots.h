/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Noting the roots of one thread: its registers, and every stack that it is using.
 *
 * The driver's scan counts only if the thread stood still throughout. A thread that wakes
 * more often than that takes, or has a CPU that the driver cannot get, is hard to catch.
 * But until it calls a helper it can get no new pointer, except to an object that is
 * pinned. So what one scan found stands in for later ones, until an unpin takes effect.
 */
#ifndef KGC_MUTATOR_THREAD_ROOTS_H
#define KGC_MUTATOR_THREAD_ROOTS_H

#include "mutator/stacks.h"
#include "os/task.h"

/* For the calling thread. Returns 0, or an error after which the scan must be repeated. */
int kgc_thread_scan_own_roots(struct kgc_thread *thread, struct kgc_stacks *stacks);

/*
 * For the driver, about a thread that is quiet. With @insist it takes the thread's CPU if
 * need be, and with @save it keeps the result. Returns false if the thread ran meanwhile,
 * or the scan failed.
 */
bool kgc_thread_scan_roots(struct kgc_thread *thread, struct kgc_stacks *stacks,
			   struct kgc_snapshot *snapshot, bool insist, bool save);

#endif /* KGC_MUTATOR_THREAD_ROOTS_H */
