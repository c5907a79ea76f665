/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Allocation: cutting buffers and medium objects out of walkable young regions,
 * and giving large objects regions of their own.
 */
#ifndef KGC_GC_EDEN_H
#define KGC_GC_EDEN_H

#include <linux/kgc.h>
#include <linux/list.h>
#include <linux/spinlock.h>

struct kgc_heap;
struct kgc_region;
struct kgc_thread;

/**
 * struct kgc_eden - where allocation goes on
 * @lock: Guards the rest.
 * @open: Regions with room. Objects that a relocation kept may lie in the way.
 * @at: How far the first of them has been handed out.
 * @fresh: Whether what is allocated now is live for the cycle in progress.
 * @handed: Bytes handed out since a cycle last took its roots.
 * @allocations: Under stress, how many there have been.
 */
struct kgc_eden {
	spinlock_t lock;	/* see above */
	struct list_head open;
	unsigned long at;
	bool fresh;
	size_t handed;
	atomic_long_t allocations;
};

void kgc_eden_init(struct kgc_eden *eden);

/*
 * For KGC_IOC_REFILL and KGC_IOC_ALLOC. Unlike the other calls for a thread, they
 * take its lock themselves, since they let go of it to wait.
 */
int kgc_eden_refill(struct kgc_heap *heap, struct kgc_thread *thread,
		    const struct kgc_ioc_alloc *arg);
int kgc_eden_alloc(struct kgc_heap *heap, struct kgc_thread *thread,
		   const struct kgc_ioc_alloc *arg);

/* Part of a thread's answer. */
void kgc_eden_retire(struct kgc_heap *heap, struct kgc_thread *thread);

/* From here until kgc_eden_end_cycle(), allocation uses only regions that the cycle ignores. */
void kgc_eden_begin_cycle(struct kgc_heap *heap);
void kgc_eden_end_cycle(struct kgc_heap *heap);

/* Offers the holes between the valid objects of a young region. */
void kgc_eden_recycle(struct kgc_heap *heap, struct kgc_region *region);

static inline size_t kgc_eden_handed(const struct kgc_eden *eden)
{
	return READ_ONCE(eden->handed);
}

#endif /* KGC_GC_EDEN_H */
