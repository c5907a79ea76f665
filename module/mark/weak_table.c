// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/weak_table.h"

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

void kgc_weak_forget_waiters(struct kgc_weak_table *table, int gen, bool clear)
{
	struct kgc_waiter *waiter, *next;
	unsigned long key;

	xa_for_each(&table->waiting[gen], key, waiter) {
		xa_erase(&table->waiting[gen], key);
		for (; waiter; waiter = next) {
			next = waiter->next;
			if (clear)
				WRITE_ONCE(*kgc_weak_slot(table, waiter->slot), 0);
			kfree(waiter);
			cond_resched();
		}
	}
}

void kgc_weak_table_destroy(struct kgc_weak_table *table)
{
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		kgc_weak_forget_waiters(table, gen, false);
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
		    unsigned long slot, bool tagged)
{
	struct xarray *waiting = &table->waiting[key_region->state];
	struct kgc_waiter *waiter;
	bool waits = false;

	/* A rescan meets the same slots again, so the heap's size alone is no bound. */
	if (kgc_is_marked(key_region, key) ||
	    READ_ONCE(table->nr_waiters) > kgc_space_used(&table->heap->space) / KGC_WORD_BYTES)
		return false;
	waiter = kmalloc(sizeof(*waiter), KGC_GFP_OPTIONAL);
	if (!waiter)
		return false;
	waiter->slot = slot;
	waiter->kind = tagged ? KGC_SLOT_VALUE : KGC_SLOT_REF;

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
