// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "gc/scan.h"
#include "os/owner.h"

#define WHAT	"an object to be finalized"

struct kgc_finalizer {
	struct list_head link;
	kgc_ref_t ref;
};

void kgc_finalizers_init(struct kgc_finalizers *finalizers)
{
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

int kgc_finalizers_add(struct kgc_heap *heap, struct kgc_thread *thread, u64 address)
{
	struct kgc_finalizers *finalizers = &heap->finalizers;
	unsigned long object = kgc_object_at(&heap->space.layout, address);
	struct kgc_finalizer *entry;
	int err;

	if (!IS_ALIGNED(object, KGC_WORD_BYTES) || !kgc_space_holder(&heap->space, object))
		return -EINVAL;
	entry = kmalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	if (!entry)
		return -ENOMEM;
	entry->ref = kgc_ref_to(&heap->space.layout, object, thread->phase.colours);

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

int kgc_finalizers_next(struct kgc_heap *heap, struct kgc_thread *thread)
{
	struct kgc_finalizers *finalizers = &heap->finalizers;
	struct kgc_finalizer *entry;
	unsigned long object;
	int err;

	if (mutex_lock_killable(&finalizers->lock))
		return -EINTR;
	entry = list_first_entry_or_null(&finalizers->queue, struct kgc_finalizer, link);
	err = entry ? kgc_relocation_follow(heap, thread, entry->ref, &object) : -ENOENT;
	if (!err) {
		list_del(&entry->link);
		kfree(entry);
		finalizers->count--;
		if (list_empty(&finalizers->queue))
			kgc_owner_set_readable(heap->owner, false);
		kgc_thread_hand(heap, thread, object, 0);
	}
	mutex_unlock(&finalizers->lock);
	return err;
}

static void mark_list(struct kgc_heap *heap, struct list_head *list)
{
	struct kgc_finalizer *entry;

	list_for_each_entry(entry, list, link) {
		entry->ref = kgc_scan_ref(kgc_marking_director(heap), entry->ref, WHAT);
		cond_resched();
	}
}

void kgc_finalizers_mark_queue(struct kgc_heap *heap)
{
	mutex_lock(&heap->finalizers.lock);
	mark_list(heap, &heap->finalizers.queue);
	mutex_unlock(&heap->finalizers.lock);
}

/* Marks nothing yet, so that an object that was registered twice is queued twice. */
static void sort_out(struct kgc_heap *heap, struct list_head *list,
		     struct list_head living[KGC_GENERATIONS], struct list_head *dying)
{
	struct kgc_finalizer *entry, *next;

	list_for_each_entry_safe(entry, next, list, link) {
		unsigned long object;
		struct kgc_region *region = kgc_resolve(heap, entry->ref, &object);

		if (!region || kgc_weak_is_dying(heap, region, object)) {
			list_move_tail(&entry->link, dying);
		} else {
			entry->ref = kgc_ref_to(&heap->space.layout, object,
						kgc_colours_for(heap, region));
			list_move_tail(&entry->link, &living[region->state]);
		}
		cond_resched();
	}
}

void kgc_finalizers_rescue(struct kgc_heap *heap)
{
	struct kgc_finalizers *finalizers = &heap->finalizers;
	struct list_head living[KGC_GENERATIONS];
	LIST_HEAD(undecided);
	LIST_HEAD(dying);

	INIT_LIST_HEAD(&living[KGC_YOUNG]);
	INIT_LIST_HEAD(&living[KGC_OLD]);
	if (heap->marking.ending_old)
		list_splice_init(&finalizers->registered[KGC_OLD], &undecided);
	mutex_lock(&finalizers->lock);
	list_splice_tail_init(&finalizers->registered[KGC_YOUNG], &undecided);
	mutex_unlock(&finalizers->lock);
	if (list_empty(&undecided))
		return;

	sort_out(heap, &undecided, living, &dying);
	mark_list(heap, &dying);
	kgc_marking_drain(heap, NULL);

	list_splice_tail(&living[KGC_OLD], &finalizers->registered[KGC_OLD]);
	mutex_lock(&finalizers->lock);
	list_splice(&living[KGC_YOUNG], &finalizers->registered[KGC_YOUNG]);
	if (!list_empty(&dying))
		kgc_owner_set_readable(heap->owner, true);
	list_splice_tail(&dying, &finalizers->queue);
	mutex_unlock(&finalizers->lock);
}
