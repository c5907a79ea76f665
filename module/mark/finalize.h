/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finalization. The lists hold coloured references, which marking heals just as
 * it does slots. The queue is a root; the registrations are not.
 */
#ifndef KGC_MARK_FINALIZE_H
#define KGC_MARK_FINALIZE_H

#include <linux/list.h>
#include <linux/mutex.h>

#include "mark/marker.h"

/**
 * struct kgc_finalizers - a heap's finalizable objects
 * @marking: What decides whether they live.
 * @lock: Guards the rest, except the list for old objects, which is the driver's.
 * @registered: Those that were not known to be old at the last cycle, and the others.
 * @queue: Those that have been found dead, for the owner to take.
 * @count: How many there are in all.
 */
struct kgc_finalizers {
	struct kgc_marking *marking;
	struct mutex lock;	/* see above */
	struct list_head registered[KGC_GENERATIONS];
	struct list_head queue;
	unsigned long count;
};

void kgc_finalizers_init(struct kgc_finalizers *finalizers, struct kgc_marking *marking);
void kgc_finalizers_destroy(struct kgc_finalizers *finalizers);

/* @colours are those of the calling thread, which holds its lock. */
int kgc_finalizers_add(struct kgc_finalizers *finalizers, kgc_addr_t address, u64 colours);

/*
 * Takes the first reference off the queue. The calling thread holds its lock until it has
 * the object among its roots, so that no scan of its stack comes in between.
 */
int kgc_finalizers_take(struct kgc_finalizers *finalizers, kgc_ref_t *ref);

/* Before stacks are scanned, so that an object on its way to a thread is seen in one of them. */
void kgc_finalizers_mark_queue(struct kgc_finalizers *finalizers);

/* After weak slots have been cleared: marks from those that would die, and queues them. */
void kgc_finalizers_rescue(struct kgc_finalizers *finalizers);

#endif /* KGC_MARK_FINALIZE_H */
