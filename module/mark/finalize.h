/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finalization: finding which of the objects that threads have given notice of are dead, and
 * keeping those for their queues. The notices are no roots. All of this is for the driver.
 *
 * An object moves, so nothing can look its notice up in order to cancel it. Instead a
 * cancellation is one more notice, and each marking matches the two while addresses stand still.
 */
#ifndef KGC_MODULE_MARK_FINALIZE_H
#define KGC_MODULE_MARK_FINALIZE_H

#include "mark/queues.h"

/**
 * struct kgc_finalizers - a heap's finalizable objects
 * @marking: What decides whether they live.
 * @queues: Where they go when they do not.
 * @registered: Those that were not known to be old at the last cycle, and the others.
 */
struct kgc_finalizers {
	struct kgc_marking *marking;
	struct kgc_queues *queues;
	struct list_head registered[KGC_GENERATIONS];
};

void kgc_finalizers_init(struct kgc_finalizers *finalizers, struct kgc_marking *marking,
			 struct kgc_queues *queues);
void kgc_finalizers_destroy(struct kgc_finalizers *finalizers);

/* With the queues. Every thread of @from is held. Fails with -ENOMEM. */
int kgc_finalizers_copy(struct kgc_finalizers *to, struct kgc_finalizers *from);

/* Before stacks are scanned, so that an object on its way to a thread is seen in one of them. */
void kgc_finalizers_mark_queues(struct kgc_finalizers *finalizers);

/* After weak slots have been cleared: marks from those that would die, and queues them. */
void kgc_finalizers_rescue(struct kgc_finalizers *finalizers);

#endif /* KGC_MODULE_MARK_FINALIZE_H */
