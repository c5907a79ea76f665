/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The weak slots and ephemerons whose targets were not marked when a marker saw them.
 * Markers fill this table, and weak.h gives the verdict on what is in it.
 */
#ifndef KGC_MARK_WEAK_TABLE_H
#define KGC_MARK_WEAK_TABLE_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include "base/heap.h"

enum kgc_weak_state {
	KGC_WEAK_IDLE,		/* every weak slot holds null or a live object */
	KGC_WEAK_OPEN,		/* a load revives its target */
	KGC_WEAK_WITHHELD,	/* a load waits until its target is marked, or is found dead */
	KGC_WEAK_CLOSED,	/* dead slots are being cleared */
};

/**
 * struct kgc_weak_table - what awaits a verdict, by the generation that gives it
 * @heap: The heap.
 * @slots: The offsets of weak slots.
 * @lock: Guards the rest.
 * @waiting: Lists of waiters, by the word at which their key starts. The
 *	key's scan takes its list, so a chain of ephemerons costs linear time.
 * @nr_waiters: How many have been added to those in this cycle.
 * @state: While it is not idle, regions and tables stay as they are.
 * @revived: A thread has revived an object since the last attempt to close.
 */
struct kgc_weak_table {
	struct kgc_heap *heap;
	struct kgc_worklist slots[KGC_GENERATIONS];
	struct mutex lock;	/* see above */
	struct xarray waiting[KGC_GENERATIONS];
	unsigned long nr_waiters;
	enum kgc_weak_state state;
	bool revived;
};

/* What can wait for a key besides a slot; see mark/owned.h. */
enum {
	KGC_WAITER_OBJECT = KGC_SLOT_DEPENDENT_VALUE + 1,
	KGC_WAITER_RANGE,
};

/**
 * struct kgc_waiter - something that waits for a key to be marked
 * @next: For the same key.
 * @what: The offset of a dependent slot or of an object, or the number of a range.
 * @kind: One of the above, or what the slot is once its key lives.
 */
struct kgc_waiter {
	struct kgc_waiter *next;
	unsigned long what;
	u32 kind;
};

void kgc_weak_table_init(struct kgc_weak_table *table, struct kgc_heap *heap);
void kgc_weak_table_destroy(struct kgc_weak_table *table);

/* If either returns false, the slot has to be taken as strong. */
bool kgc_weak_defer(struct kgc_weak_table *table, unsigned long slot, int gen);
bool kgc_weak_await(struct kgc_weak_table *table, struct kgc_region *key_region, unsigned long key,
		    unsigned long what, u32 kind);

/* Returns the list of those that wait for @key, for the caller to free. */
struct kgc_waiter *kgc_weak_take_waiters(struct kgc_weak_table *table, int gen, unsigned long key);

/* Calls @fn for every waiter of generation @gen, and frees those for which it returns true. */
void kgc_weak_sift_waiters(struct kgc_weak_table *table, int gen,
			   bool (*fn)(void *arg, unsigned long key,
				      const struct kgc_waiter *waiter),
			   void *arg);

/* A recorded slot's object is marked, and does not move while the record lasts. */
static inline u64 *kgc_weak_slot(const struct kgc_weak_table *table, unsigned long offset)
{
	struct kgc_region *holder = kgc_space_holder(&table->heap->space, offset);

	return kgc_region_word(holder, offset - holder->offset);
}

#endif /* KGC_MARK_WEAK_TABLE_H */
