// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "mark/scan.h"
#include "mark/weak.h"

bool kgc_weak_is_dying(const struct kgc_marking *marking, const struct kgc_region *region,
		       unsigned long object)
{
	if (region->state == KGC_OLD && !READ_ONCE(marking->ending_old))
		return false;
	return !region->fresh && !kgc_is_marked(region, object);
}

static int ask_locked(struct kgc_marking *marking, struct kgc_ioc_ref *arg, bool impatient)
{
	struct kgc_weak_table *weak = &marking->weak;
	struct kgc_region *region;
	unsigned long object;

	lockdep_assert_held(&weak->lock);
	if (weak->state == KGC_WEAK_IDLE)
		return 0;
	region = kgc_resolve(marking->heap, kgc_ref_in(arg->ref), &object);
	if (!region)
		return -EINVAL;
	if (!kgc_weak_is_dying(marking, region, object))
		return 0;
	if (weak->state == KGC_WEAK_CLOSED) {
		arg->out_address = 0;
		return 0;
	}
	if (kgc_satb_is_long(marking->satb) || (weak->state == KGC_WEAK_WITHHELD && !impatient))
		return -EBUSY;
	/* The thread logs it too, but may be armed first and start over. */
	if (!kgc_satb_add(marking->satb, &arg->ref, 1))
		return -ENOMEM;
	weak->revived = true;
	return 0;
}

int kgc_weak_ask(struct kgc_marking *marking, struct kgc_ioc_ref *arg, bool impatient)
{
	int err = mutex_lock_killable(&marking->weak.lock);

	if (err)
		return err;
	arg->out_address = arg->ref & ~kgc_all_colours(&marking->heap->space.layout);
	err = ask_locked(marking, arg, impatient);
	mutex_unlock(&marking->weak.lock);
	return err;
}

static bool release_if_young(void *arg, unsigned long key, const struct kgc_waiter *waiter)
{
	struct kgc_marker *marker = arg;

	if (waiter->kind == KGC_WAITER_RANGE ||
	    kgc_space_holder(&marker->heap->space, waiter->what)->state == KGC_OLD)
		return false;
	kgc_scan_waiter(marker, waiter);
	return true;
}

void kgc_weak_postpone_old(struct kgc_marking *marking)
{
	struct kgc_marker *marker = kgc_driver_marker(marking);
	struct kgc_worklist slots;
	u64 slot;

	/* Those of old holders are recorded anew. */
	kgc_worklist_move(&slots, &marking->weak.slots[KGC_OLD]);
	while (kgc_worklist_take(&marking->heap->chunks, &slots, &slot, 1)) {
		kgc_scan_slot(marker, slot, KGC_SLOT_WEAK);
		cond_resched();
	}
	kgc_weak_sift_waiters(&marking->weak, KGC_OLD, release_if_young, marker);
}

static void set_state(struct kgc_weak_table *weak, enum kgc_weak_state state)
{
	mutex_lock(&weak->lock);
	weak->state = state;
	mutex_unlock(&weak->lock);
}

size_t kgc_weak_undecided_bytes(const struct kgc_marking *marking)
{
	const struct kgc_worklist *slots = marking->weak.slots;

	return kgc_worklist_bytes(&slots[KGC_YOUNG]) +
	       (marking->ending_old ? kgc_worklist_bytes(&slots[KGC_OLD]) : 0);
}

bool kgc_weak_open(struct kgc_marking *marking)
{
	struct kgc_weak_table *weak = &marking->weak;

	if (weak->state == KGC_WEAK_IDLE && kgc_weak_undecided_bytes(marking))
		set_state(weak, KGC_WEAK_OPEN);
	return weak->state != KGC_WEAK_IDLE;
}

void kgc_weak_withhold(struct kgc_marking *marking)
{
	set_state(&marking->weak, KGC_WEAK_WITHHELD);
}

/* Its visit healed the slot, so only a store, of something live, can make this lose. */
static void clear_if_dead(struct kgc_marking *marking, unsigned long offset)
{
	u64 *slot = kgc_weak_slot(&marking->weak, offset);
	u64 word = READ_ONCE(*slot);
	struct kgc_region *region;
	unsigned long object;

	region = word ? kgc_resolve(marking->heap, kgc_ref_in(word), &object) : NULL;
	if (!region || !kgc_weak_is_dying(marking, region, object))
		return;
	kgc_space_will_write(&marking->heap->space, offset, sizeof(*slot));
	cmpxchg_relaxed(slot, word, 0);
}

/* What waits for the owner of a range goes on waiting, since finalization may keep that. */
static bool clear_dependent(void *arg, unsigned long key, const struct kgc_waiter *waiter)
{
	struct kgc_weak_table *table = arg;

	if (waiter->kind >= KGC_WAITER_OBJECT)
		return false;
	kgc_space_will_write(&table->heap->space, waiter->what, KGC_WORD_BYTES);
	WRITE_ONCE(*kgc_weak_slot(table, waiter->what), 0);
	return true;
}

static void clear_generation(struct kgc_marking *marking, int gen)
{
	u64 *batch = kgc_driver_marker(marking)->batch;
	size_t count;

	while ((count = kgc_worklist_take(&marking->heap->chunks, &marking->weak.slots[gen],
					  batch, KGC_MARK_BATCH))) {
		while (count--)
			clear_if_dead(marking, batch[count]);
		cond_resched();
	}
	kgc_weak_sift_waiters(&marking->weak, gen, clear_dependent, &marking->weak);
}

bool kgc_weak_close(struct kgc_marking *marking)
{
	struct kgc_weak_table *weak = &marking->weak;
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
	clear_generation(marking, KGC_YOUNG);
	if (marking->ending_old)
		clear_generation(marking, KGC_OLD);
	WRITE_ONCE(weak->nr_waiters, 0);
	set_state(weak, KGC_WEAK_IDLE);
	return true;
}
