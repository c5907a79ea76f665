// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/finalize.h"
#include "mark/mark.h"
#include "mark/scan.h"
#include "mark/weak.h"
#include "os/owner.h"

#define WHAT	"an object to be finalized"

struct kgc_finalizer {
	struct list_head link;
	kgc_ref_t ref;
};

void kgc_finalizers_init(struct kgc_finalizers *finalizers, struct kgc_marking *marking)
{
	finalizers->marking = marking;
	mutex_init(&finalizers->lock);
	INIT_LIST_HEAD(&finalizers->registered[KGC_YOUNG]);
	INIT_LIST_HEAD(&finalizers->registered[KGC_OLD]);
	INIT_LIST_HEAD(&finalizers->queue);
}

void kgc_finalizers_destroy(struct kgc_finalizers *finalizers)
{
	struct kgc_finalizer *entry, *next;

	list_splice(&finalizers->registered[KGC_YOUNG], &finalizers->queue);
	list_splice(&finalizers->registered[KGC_OLD], &finalizers->queue);
	list_for_each_entry_safe(entry, next, &finalizers->queue, link) {
		kfree(entry);
		cond_resched();
	}
}

int kgc_finalizers_add(struct kgc_finalizers *finalizers, kgc_addr_t address, u64 colours)
{
	const struct kgc_heap *heap = finalizers->marking->heap;
	unsigned long object = kgc_object_at(&heap->space.layout, address);
	struct kgc_finalizer *entry;
	int err;

	if (!IS_ALIGNED(object, KGC_WORD_BYTES) || !kgc_space_holder(&heap->space, object))
		return -EINVAL;
	entry = kmalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	if (!entry)
		return -ENOMEM;
	entry->ref = kgc_ref_to(&heap->space.layout, object, colours);

	err = mutex_lock_killable(&finalizers->lock);
	if (!err) {
		if (finalizers->count < KGC_MAX_FINALIZERS) {
			list_add_tail(&entry->link, &finalizers->registered[KGC_YOUNG]);
			finalizers->count++;
		} else {
			err = -ENOSPC;
		}
		mutex_unlock(&finalizers->lock);
	}
	if (err)
		kfree(entry);
	return err;
}

int kgc_finalizers_take(struct kgc_finalizers *finalizers, kgc_ref_t *ref)
{
	struct kgc_finalizer *entry;

	if (mutex_lock_killable(&finalizers->lock))
		return -EINTR;
	entry = list_first_entry_or_null(&finalizers->queue, struct kgc_finalizer, link);
	if (entry) {
		list_del(&entry->link);
		finalizers->count--;
		if (list_empty(&finalizers->queue))
			kgc_owner_set_readable(finalizers->marking->heap->owner, false);
	}
	mutex_unlock(&finalizers->lock);
	if (!entry)
		return -ENOENT;
	*ref = entry->ref;
	kfree(entry);
	return 0;
}

static void mark_list(struct kgc_marking *marking, struct list_head *list)
{
	struct kgc_finalizer *entry;

	list_for_each_entry(entry, list, link) {
		entry->ref = kgc_scan_ref(kgc_driver_marker(marking), entry->ref, WHAT);
		cond_resched();
	}
}

void kgc_finalizers_mark_queue(struct kgc_finalizers *finalizers)
{
	mutex_lock(&finalizers->lock);
	mark_list(finalizers->marking, &finalizers->queue);
	mutex_unlock(&finalizers->lock);
}

/* Marks nothing yet, so that an object that was registered twice is queued twice. */
static void sort_out(struct kgc_marking *marking, struct list_head *list,
		     struct list_head living[KGC_GENERATIONS], struct list_head *dying)
{
	struct kgc_finalizer *entry, *next;

	list_for_each_entry_safe(entry, next, list, link) {
		unsigned long object;
		struct kgc_region *region = kgc_resolve(marking->heap, entry->ref, &object);

		if (!region || kgc_weak_is_dying(marking, region, object)) {
			list_move_tail(&entry->link, dying);
		} else {
			entry->ref = kgc_good_ref(marking->heap, region, object);
			list_move_tail(&entry->link, &living[region->state]);
		}
		cond_resched();
	}
}

void kgc_finalizers_rescue(struct kgc_finalizers *finalizers)
{
	struct kgc_marking *marking = finalizers->marking;
	struct list_head living[KGC_GENERATIONS];
	LIST_HEAD(undecided);
	LIST_HEAD(dying);

	INIT_LIST_HEAD(&living[KGC_YOUNG]);
	INIT_LIST_HEAD(&living[KGC_OLD]);
	if (marking->ending_old)
		list_splice_init(&finalizers->registered[KGC_OLD], &undecided);
	mutex_lock(&finalizers->lock);
	list_splice_tail_init(&finalizers->registered[KGC_YOUNG], &undecided);
	mutex_unlock(&finalizers->lock);
	if (list_empty(&undecided))
		return;

	sort_out(marking, &undecided, living, &dying);
	mark_list(marking, &dying);
	kgc_marking_drain(marking, NULL);

	list_splice_tail(&living[KGC_OLD], &finalizers->registered[KGC_OLD]);
	mutex_lock(&finalizers->lock);
	list_splice(&living[KGC_YOUNG], &finalizers->registered[KGC_YOUNG]);
	if (!list_empty(&dying))
		kgc_owner_set_readable(marking->heap->owner, true);
	list_splice_tail(&dying, &finalizers->queue);
	mutex_unlock(&finalizers->lock);
}
