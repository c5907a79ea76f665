/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finalization. The lists hold coloured references, which marking heals just as
 * it does slots. The queue is a root; the registrations are not.
 */
#ifndef KGC_GC_FINALIZE_H
#define KGC_GC_FINALIZE_H

#include <linux/list.h>
#include <linux/mutex.h>

#include "heap/layout.h"

struct kgc_heap;
struct kgc_thread;

/**
 * struct kgc_finalizers - a heap's finalizable objects
 * @lock: Guards the rest, except the list for old objects, which is the director's.
 * @registered: Those that were not known to be old at the last cycle, and the others.
 * @queue: Those that have been found dead, for the owner to take.
 * @count: How many there are in all.
 */
struct kgc_finalizers {
	struct mutex lock;	/* see above */
	struct list_head registered[KGC_GENERATIONS];
	struct list_head queue;
	unsigned long count;
};

void kgc_finalizers_init(struct kgc_finalizers *finalizers);
void kgc_finalizers_destroy(struct kgc_finalizers *finalizers);

int kgc_finalizers_add(struct kgc_heap *heap, struct kgc_thread *thread, u64 address);

/* Hands the thread the first object in the queue. */
int kgc_finalizers_next(struct kgc_heap *heap, struct kgc_thread *thread);

/* Before stacks are scanned, so that an object on its way to a thread is seen in one of them. */
void kgc_finalizers_mark_queue(struct kgc_heap *heap);

/* After weak slots have been cleared: marks from those that would die, and queues them. */
void kgc_finalizers_rescue(struct kgc_heap *heap);

#endif /* KGC_GC_FINALIZE_H */
