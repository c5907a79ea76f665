/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Copying a heap for a child that a thread is about to fork.
 *
 * The copy is a whole collector with no threads. The parent's driver fills it between two cycles,
 * and it sleeps until the child wakes it. Marks are not copied, so old marking starts over there.
 */
#ifndef KGC_MODULE_CONTROL_FORK_H
#define KGC_MODULE_CONTROL_FORK_H

#include <linux/mutex.h>
#include <linux/spinlock.h>

#include "heap/inherit.h"

struct kgc_collector;
struct kgc_thread;

/**
 * struct kgc_fork - a heap's part in forks
 * @turn: Held by the thread whose copy is being made.
 * @lock: Guards the next three.
 * @wanted: The copy that it is waiting for, or NULL.
 * @filling: The one that the driver has, or NULL. If that is no longer wanted, it frees it.
 * @result: Of the last one that the driver has finished.
 * @estate: Of a copy that is asleep.
 * @cancels: Likewise its &kgc_common.cancels.
 * @needs_driver: It is a copy to which no thread has attached yet.
 * @has_inherited: Some of its regions may not have been claimed.
 */
struct kgc_fork {
	struct mutex turn;	/* see above */
	spinlock_t lock;	/* see above */
	struct kgc_collector *wanted;
	struct kgc_collector *filling;
	int result;
	struct kgc_estate estate;
	u64 cancels;
	int needs_driver;
	bool has_inherited;
};

void kgc_fork_init(struct kgc_fork *fork);

/*
 * Waits for the driver to fill @copy for the calling @thread. After -ERESTARTNOINTR, which is for
 * a signal, *@copy may have been set to NULL and be the driver's to free.
 */
int kgc_fork_await(struct kgc_collector *gc, struct kgc_thread *thread,
		   struct kgc_collector **copy);

/* For the driver. Fills the copy that is wanted. Returns it if the driver has to free it. */
struct kgc_collector *kgc_fork_serve(struct kgc_collector *gc);

/* In the child, before the copy is mapped. */
int kgc_fork_wake(struct kgc_collector *gc);

/* Which inherited regions are about to be read. */
enum kgc_claim {
	KGC_CLAIM_YOUNG,
	KGC_CLAIM_DIRTY,	/* those with cards that the cycle has swapped out */
	KGC_CLAIM_ALL,
};

/* For whoever holds the heap's quiescence. Returns 0, or the heap's error if it has to fail. */
int kgc_fork_claim(struct kgc_collector *gc, enum kgc_claim which);

/* Likewise. Looks whether the heap still shares pages with a parent or a child. */
bool kgc_fork_is_sharing(struct kgc_collector *gc);

#endif /* KGC_MODULE_CONTROL_FORK_H */
