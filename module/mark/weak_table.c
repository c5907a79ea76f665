// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/weak_table.h"

/* Ranges can have more roots than a small heap has words. */
#define MIN_WAITERS	SZ_1M

void kgc_weak_table_init(struct kgc_weak_table *table, struct kgc_heap *heap)
{
	int gen;

	table->heap = heap;
	mutex_init(&table->lock);
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		kgc_worklist_init(&table->slots[gen]);
		xa_init_flags(&table->waiting[gen], XA_FLAGS_ACCOUNT);
	}
}

void kgc_weak_sift_waiters(struct kgc_weak_table *table, int gen,
			   bool (*fn)(void *arg, unsigned long key,
				      const struct kgc_waiter *waiter),
			   void *arg)
{
	struct kgc_waiter *list, *waiter, **link;
	unsigned long key;

	xa_for_each(&table->waiting[gen], key, list) {
		for (link = &list; (waiter = *link); cond_resched()) {
			if (fn(arg, key * KGC_WORD_BYTES, waiter)) {
				*link = waiter->next;
				kfree(waiter);
			} else {
				link = &waiter->next;
			}
		}
		/* Replacing an entry needs no memory. */
		xa_store(&table->waiting[gen], key, list, KGC_GFP_OPTIONAL);
	}
}

static bool any(void *unused, unsigned long key, const struct kgc_waiter *waiter)
{
	return true;
}

void kgc_weak_table_destroy(struct kgc_weak_table *table)
{
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		kgc_weak_sift_waiters(table, gen, any, NULL);
		xa_destroy(&table->waiting[gen]);
		kgc_worklist_empty(&table->heap->chunks, &table->slots[gen]);
	}
}

bool kgc_weak_defer(struct kgc_weak_table *table, unsigned long slot, int gen)
{
	u64 word = slot;

	/* That is room for every word in use to be recorded twice. */
	return kgc_worklist_add(&table->heap->chunks, &table->slots[gen], &word, 1,
				2 * kgc_space_used(&table->heap->space));
}

bool kgc_weak_await(struct kgc_weak_table *table, struct kgc_region *key_region, unsigned long key,
		    unsigned long what, u32 kind)
{
	struct xarray *waiting = &table->waiting[key_region->state];
	struct kgc_waiter *waiter;
	bool waits = false;

	/* A rescan meets the same slots again, so the heap's size alone is no bound. */
	if (kgc_is_marked(key_region, key) ||
	    READ_ONCE(table->nr_waiters) >
	    MIN_WAITERS + kgc_space_used(&table->heap->space) / KGC_WORD_BYTES)
		return false;
	waiter = kmalloc(sizeof(*waiter), KGC_GFP_OPTIONAL);
	if (!waiter)
		return false;
	waiter->what = what;
	waiter->kind = kind;

	mutex_lock(&table->lock);
	WRITE_ONCE(key_region->awaited, true);
	/*
	 * Pairs with the test_and_set_bit() in kgc_mark(), after which the flag is read.
	 * Litmus: await_key.
	 */
	smp_mb();
	if (!kgc_is_marked(key_region, key)) {
		waiter->next = xa_load(waiting, key / KGC_WORD_BYTES);
		waits = !xa_err(xa_store(waiting, key / KGC_WORD_BYTES, waiter, KGC_GFP_OPTIONAL));
	}
	WRITE_ONCE(table->nr_waiters, table->nr_waiters + waits);
	mutex_unlock(&table->lock);
	if (!waits)
		kfree(waiter);
	return waits;
}

struct kgc_waiter *kgc_weak_take_waiters(struct kgc_weak_table *table, int gen, unsigned long key)
{
	struct kgc_waiter *list;

	mutex_lock(&table->lock);
	list = xa_erase(&table->waiting[gen], key / KGC_WORD_BYTES);
	mutex_unlock(&table->lock);
	return list;
}
