/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The two ioctls that allocate. They pace the thread, take what it needs from eden, and stall
 * it if there is none. Unlike the other calls for a thread they take its lock themselves,
 * since they let go of it to wait.
 */
#ifndef KGC_CONTROL_ALLOCATE_H
#define KGC_CONTROL_ALLOCATE_H

#include "alloc/pool.h"
#include "control/pacer.h"

/**
 * struct kgc_allocator - what those calls work with
 * @pacer: Gives them regions, and leads to eden and the heap.
 * @handshake: For taking the thread's lock.
 * @pool: Is checked afterwards.
 * @stress_count: Under stress, how many allocations there have been.
 */
struct kgc_allocator {
	struct kgc_pacer *pacer;
	struct kgc_handshake *handshake;
	struct kgc_pool *pool;
	atomic_long_t stress_count;
};

/* For KGC_IOC_REFILL. */
int kgc_allocate_tlab(struct kgc_allocator *allocator, struct kgc_thread *thread,
		      const struct kgc_ioc_alloc *arg);

/* For KGC_IOC_ALLOC. */
int kgc_allocate_object(struct kgc_allocator *allocator, struct kgc_thread *thread,
			const struct kgc_ioc_alloc *arg);

#endif /* KGC_CONTROL_ALLOCATE_H */
