/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Memory pressure from outside a heap. When reclaim in the owner's cgroup, or in the
 * machine, is about to fail, the heap is asked to shrink and the task that needs the
 * memory waits for the answer, so that nobody is killed for the heap's garbage.
 */
#ifndef KGC_OS_PRESSURE_H
#define KGC_OS_PRESSURE_H

#include <linux/gfp.h>
#include <linux/types.h>

struct kgc_owner;

/*
 * Until the owner is destroyed, reclaim may call @ask, under a spinlock. That returns
 * whether the heap will try, and then is not called again until it has answered.
 * Fails with -ENOMEM.
 */
int kgc_pressure_watch(struct kgc_owner *owner, bool (*ask)(void *arg), void *arg);

/* Whether the heap has been asked, and has not answered. */
bool kgc_pressure_is_pending(struct kgc_owner *owner);

/* The heap has given back what it can, and is not to be asked again for @rest_ns. */
void kgc_pressure_answer(struct kgc_owner *owner, u64 rest_ns);

/*
 * The flags to use in place of @gfp. It takes memory to compact a heap, so a worker
 * whose heap has been asked to shrink may overdraw its cgroup by a little.
 */
gfp_t kgc_pressure_gfp(gfp_t gfp);

/* Tries hard, but fails rather than wake the OOM killer. */
#define KGC_GFP_MAY_FAIL	(GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)
#define KGC_GFP_QUIET		kgc_pressure_gfp(KGC_GFP_MAY_FAIL)

#endif /* KGC_OS_PRESSURE_H */
