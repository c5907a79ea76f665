/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Weak slots and ephemerons whose targets were not marked when they were seen.
 *
 * A weak load can make such a target reachable at any time. So while marking may
 * be about to end, threads ask here. Until it is closed their target is revived,
 * which costs another round; after that it is dead.
 */
#ifndef KGC_GC_WEAK_H
#define KGC_GC_WEAK_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include "gc/mark.h"

enum kgc_weak_state {
	KGC_WEAK_IDLE,		/* every weak slot holds null or a live object */
	KGC_WEAK_OPEN,
	KGC_WEAK_CLOSED,	/* dead slots are being cleared */
};

/**
 * struct kgc_weak - what awaits a verdict, by the generation that gives it
 * @slots: The offsets of weak slots.
 * @lock: Guards the rest.
 * @waiting: Lists of dependent slots, by the word at which their key starts. The
 *	key's scan takes its list, so a chain of ephemerons costs linear time.
 * @nr_waiters: How many have been added to those in this cycle.
 * @state: While it is not idle, regions and tables stay as they are.
 * @revived: A thread has revived an object since the last attempt to close.
 */
struct kgc_weak {
	struct kgc_pile slots[KGC_GENERATIONS];
	struct mutex lock;	/* see above */
	struct xarray waiting[KGC_GENERATIONS];
	unsigned long nr_waiters;
	enum kgc_weak_state state;
	bool revived;
};

void kgc_weak_init(struct kgc_weak *weak);
void kgc_weak_destroy(struct kgc_heap *heap);

/* For markers. If either returns false, the slot has to be taken as strong. */
bool kgc_weak_defer(struct kgc_heap *heap, unsigned long slot, int gen);
bool kgc_weak_await(struct kgc_heap *heap, struct kgc_region *key_region, unsigned long key,
		    unsigned long slot, bool tagged);

/* Marks from the slots that wait for @key. Changes the marker's present object. */
void kgc_weak_wake(struct kgc_marker *marker, int gen, unsigned long key);

/* For KGC_IOC_ASK_WEAK. */
int kgc_weak_ask(struct kgc_heap *heap, struct kgc_ioc_ref *arg);

/* The rest is for the director, between jobs. */

/* Whether an object in @region that is not marked dies in this cycle. */
bool kgc_weak_is_dying(const struct kgc_heap *heap, const struct kgc_region *region,
		       unsigned long object);

/* Old marking will outlast this cycle: young holders must keep their old targets. */
void kgc_weak_postpone_old(struct kgc_heap *heap);

/* Before a round of logs. Returns whether threads have to ask from then on. */
bool kgc_weak_open(struct kgc_heap *heap);

/* After a round that marked nothing. Clears the dead slots, unless it returns false. */
bool kgc_weak_close(struct kgc_heap *heap);

#endif /* KGC_GC_WEAK_H */
