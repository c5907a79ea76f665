// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "gc/scan.h"

struct kgc_waiter {
	struct kgc_waiter *next;
	unsigned long slot;
	u32 kind;	/* what the slot is once its key lives */
};

void kgc_weak_init(struct kgc_weak *weak)
{
	int gen;

	mutex_init(&weak->lock);
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		kgc_pile_init(&weak->slots[gen]);
		xa_init_flags(&weak->waiting[gen], XA_FLAGS_ACCOUNT);
	}
}

/* A recorded slot's object is marked, and does not move while the record lasts. */
static u64 *slot_at(struct kgc_heap *heap, unsigned long offset)
{
	struct kgc_region *holder = kgc_space_holder(&heap->space, offset);

	return kgc_region_word(holder, offset - holder->offset);
}

static void forget_waiters(struct kgc_heap *heap, int gen, bool clear)
{
	struct kgc_waiter *waiter, *next;
	unsigned long key;

	xa_for_each(&heap->weak.waiting[gen], key, waiter) {
		xa_erase(&heap->weak.waiting[gen], key);
		for (; waiter; waiter = next) {
			next = waiter->next;
			if (clear)
				WRITE_ONCE(*slot_at(heap, waiter->slot), 0);
			kfree(waiter);
			cond_resched();
		}
	}
}

void kgc_weak_destroy(struct kgc_heap *heap)
{
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		forget_waiters(heap, gen, false);
		xa_destroy(&heap->weak.waiting[gen]);
		kgc_pile_empty(&heap->chunks, &heap->weak.slots[gen]);
	}
}

bool kgc_weak_defer(struct kgc_heap *heap, unsigned long slot, int gen)
{
	u64 word = slot;

	return kgc_pile_add(&heap->chunks, &heap->weak.slots[gen], &word, 1,
			    2 * kgc_space_used(&heap->space));
}

bool kgc_weak_await(struct kgc_heap *heap, struct kgc_region *key_region, unsigned long key,
		    unsigned long slot, bool tagged)
{
	struct xarray *waiting = &heap->weak.waiting[key_region->state];
	struct kgc_waiter *waiter;
	bool waits = false;

	/* A rescan meets the same slots again, so the heap's size alone is no bound. */
	if (kgc_is_marked(key_region, key) ||
	    READ_ONCE(heap->weak.nr_waiters) > kgc_space_used(&heap->space) / 8)
		return false;
	waiter = kmalloc(sizeof(*waiter), KGC_GFP_OPTIONAL);
	if (!waiter)
		return false;
	waiter->slot = slot;
	waiter->kind = tagged ? KGC_SLOT_VALUE : KGC_SLOT_REF;

	mutex_lock(&heap->weak.lock);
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
	WRITE_ONCE(heap->weak.nr_waiters, heap->weak.nr_waiters + waits);
	mutex_unlock(&heap->weak.lock);
	if (!waits)
		kfree(waiter);
	return waits;
}

static void release_waiter(struct kgc_marker *marker, struct kgc_waiter *waiter)
{
	kgc_scan_slot(marker, waiter->slot, waiter->kind);
	kfree(waiter);
	cond_resched();
}

void kgc_weak_wake(struct kgc_marker *marker, int gen, unsigned long key)
{
	struct kgc_weak *weak = &marker->heap->weak;
	struct kgc_waiter *waiter, *next;

	mutex_lock(&weak->lock);
	waiter = xa_erase(&weak->waiting[gen], key / KGC_WORD_BYTES);
	mutex_unlock(&weak->lock);
	for (; waiter; waiter = next) {
		next = waiter->next;
		release_waiter(marker, waiter);
	}
}

bool kgc_weak_is_dying(const struct kgc_heap *heap, const struct kgc_region *region,
		       unsigned long object)
{
	if (region->state == KGC_OLD && !READ_ONCE(heap->marking.ending_old))
		return false;
	return !region->fresh && !kgc_is_marked(region, object);
}

static int ask_locked(struct kgc_heap *heap, struct kgc_ioc_ref *arg)
{
	struct kgc_weak *weak = &heap->weak;
	struct kgc_region *region;
	unsigned long object;

	if (weak->state == KGC_WEAK_IDLE)
		return 0;
	region = kgc_resolve(heap, kgc_ref_in(arg->ref), &object);
	if (!region)
		return -EINVAL;
	if (!kgc_weak_is_dying(heap, region, object))
		return 0;
	if (weak->state == KGC_WEAK_CLOSED) {
		arg->out_address = 0;
		return 0;
	}
	if (kgc_marking_log_is_long(heap))
		return -EAGAIN;
	/* The thread logs it too, but may be armed first and start over. */
	if (!kgc_marking_add_log(heap, &arg->ref, 1))
		return -ENOMEM;
	weak->revived = true;
	return 0;
}

int kgc_weak_ask(struct kgc_heap *heap, struct kgc_ioc_ref *arg)
{
	int err = mutex_lock_killable(&heap->weak.lock);

	if (err)
		return err;
	arg->out_address = arg->ref & ~kgc_all_colours(&heap->space.layout);
	err = ask_locked(heap, arg);
	mutex_unlock(&heap->weak.lock);
	return err;
}

/* Returns what is left of the list. */
static struct kgc_waiter *release_young_holders(struct kgc_marker *marker, struct kgc_waiter *list)
{
	struct kgc_waiter **link = &list;

	while (*link) {
		struct kgc_waiter *waiter = *link;

		if (kgc_space_holder(&marker->heap->space, waiter->slot)->state == KGC_OLD) {
			link = &waiter->next;
			cond_resched();
			continue;
		}
		*link = waiter->next;
		release_waiter(marker, waiter);
	}
	return list;
}

void kgc_weak_postpone_old(struct kgc_heap *heap)
{
	struct kgc_marker *marker = kgc_marking_director(heap);
	struct xarray *waiting = &heap->weak.waiting[KGC_OLD];
	struct kgc_waiter *list;
	struct kgc_pile slots;
	unsigned long key;
	u64 slot;

	/* Those of old holders are recorded anew. */
	kgc_pile_move(&slots, &heap->weak.slots[KGC_OLD]);
	while (kgc_pile_take(&heap->chunks, &slots, &slot, 1)) {
		kgc_scan_slot(marker, slot, KGC_SLOT_WEAK);
		cond_resched();
	}
	/* Replacing an entry needs no memory. */
	xa_for_each(waiting, key, list)
		xa_store(waiting, key, release_young_holders(marker, list), KGC_GFP_OPTIONAL);
}

static void set_state(struct kgc_weak *weak, enum kgc_weak_state state)
{
	mutex_lock(&weak->lock);
	weak->state = state;
	mutex_unlock(&weak->lock);
}

bool kgc_weak_open(struct kgc_heap *heap)
{
	struct kgc_weak *weak = &heap->weak;

	if (kgc_pile_bytes(&weak->slots[KGC_YOUNG]) ||
	    (heap->marking.ending_old && kgc_pile_bytes(&weak->slots[KGC_OLD])))
		set_state(weak, KGC_WEAK_OPEN);
	return weak->state == KGC_WEAK_OPEN;
}

/* Its visit healed the slot, so only a store, of something live, can make this lose. */
static void clear_if_dead(struct kgc_heap *heap, u64 *slot)
{
	u64 word = READ_ONCE(*slot);
	struct kgc_region *region;
	unsigned long object;

	region = word ? kgc_resolve(heap, kgc_ref_in(word), &object) : NULL;
	if (region && kgc_weak_is_dying(heap, region, object))
		cmpxchg_relaxed(slot, word, 0);
}

static void clear_generation(struct kgc_heap *heap, int gen)
{
	u64 *batch = kgc_marking_director(heap)->batch;
	size_t count;

	while ((count = kgc_pile_take(&heap->chunks, &heap->weak.slots[gen], batch,
				      KGC_MARK_BATCH))) {
		while (count--)
			clear_if_dead(heap, slot_at(heap, batch[count]));
		cond_resched();
	}
	forget_waiters(heap, gen, true);
}

bool kgc_weak_close(struct kgc_heap *heap)
{
	struct kgc_weak *weak = &heap->weak;
	bool revived;

	mutex_lock(&weak->lock);
	revived = weak->revived;
	weak->revived = false;
	if (!revived)
		weak->state = KGC_WEAK_CLOSED;
	mutex_unlock(&weak->lock);
	if (revived)
		return false;

	kgc_delay_point(KGC_PER_STEP);
	clear_generation(heap, KGC_YOUNG);
	if (heap->marking.ending_old)
		clear_generation(heap, KGC_OLD);
	WRITE_ONCE(weak->nr_waiters, 0);
	set_state(weak, KGC_WEAK_IDLE);
	return true;
}
