/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The snapshot-at-the-beginning (SATB) queue. While marking is on, each thread logs the
 * references that it overwrites in a buffer of its own, which the ABI calls its log. It
 * hands that in when it is full and at each handshake, and markers drain the queue.
 */
#ifndef KGC_MUTATOR_SATB_H
#define KGC_MUTATOR_SATB_H

#include "mutator/thread.h"

/**
 * struct kgc_satb - references from threads, not yet checked
 * @heap: Whose they are.
 * @newer: Those that have come since the present drain began.
 * @due: The others. A drain need read no more, or threads that log as fast as it reads
 *	would keep it from ever ending.
 */
struct kgc_satb {
	struct kgc_heap *heap;
	struct kgc_worklist newer;
	struct kgc_worklist due;
};

void kgc_satb_init(struct kgc_satb *satb, struct kgc_heap *heap);
void kgc_satb_discard(struct kgc_satb *satb);

/* Queues references from user memory. Returns false if they must be offered again. */
bool kgc_satb_add(struct kgc_satb *satb, const u64 *refs, size_t count);

/* Empties the buffer of a thread that is the caller, quiet or gone. Fails with -ENOMEM. */
int kgc_satb_take_buffer(struct kgc_satb *satb, struct kgc_thread *thread);

/* Whether threads should wait before they hand in more. */
bool kgc_satb_is_long(const struct kgc_satb *satb);

static inline void kgc_satb_make_due(struct kgc_satb *satb)
{
	kgc_worklist_pour(&satb->due, &satb->newer);
}

#endif /* KGC_MUTATOR_SATB_H */
