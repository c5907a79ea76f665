// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "mark/finalize.h"
#include "mark/mark.h"
#include "mark/scan.h"
#include "mark/weak.h"

#define WHAT	"an object to be finalized"

void kgc_finalizers_init(struct kgc_finalizers *finalizers, struct kgc_marking *marking,
			 struct kgc_queues *queues)
{
	finalizers->marking = marking;
	finalizers->queues = queues;
	INIT_LIST_HEAD(&finalizers->registered[KGC_YOUNG]);
	INIT_LIST_HEAD(&finalizers->registered[KGC_OLD]);
}

void kgc_finalizers_destroy(struct kgc_finalizers *finalizers)
{
	struct kgc_notices *notices = finalizers->queues->notices;

	kgc_notices_take(notices, &finalizers->registered[KGC_YOUNG]);
	kgc_notices_free_all(notices, &finalizers->registered[KGC_YOUNG]);
	kgc_notices_free_all(notices, &finalizers->registered[KGC_OLD]);
}

static void mark_list(void *marking, struct list_head *list)
{
	struct kgc_finalizer *entry;

	list_for_each_entry(entry, list, link) {
		entry->ref = kgc_scan_ref(kgc_driver_marker(marking), entry->ref, WHAT);
		cond_resched();
	}
}

void kgc_finalizers_mark_queues(struct kgc_finalizers *finalizers)
{
	kgc_queues_visit(finalizers->queues, mark_list, finalizers->marking);
}

/* The same for all notices about one object and one queue. */
static unsigned long key_of(struct kgc_heap *heap, const struct kgc_finalizer *entry)
{
	unsigned long object;

	kgc_resolve(heap, entry->ref, &object);
	return (unsigned long)entry->queue << (BITS_PER_LONG - KGC_QUEUE_BITS) ^
	       object / KGC_WORD_BYTES;
}

/* Enters the latest cancellation of each key in @latest. Returns false without memory. */
static bool index_cancels(struct kgc_heap *heap, struct list_head *list, struct xarray *latest)
{
	struct kgc_finalizer *entry, *other;

	list_for_each_entry(entry, list, link) {
		cond_resched();
		if (!entry->is_cancel)
			continue;
		other = xa_load(latest, key_of(heap, entry));
		if ((!other || other->cancels < entry->cancels) &&
		    xa_err(xa_store(latest, key_of(heap, entry), entry, KGC_GFP_OPTIONAL)))
			return false;
	}
	return true;
}

/* Frees every notice that a later one cancels. Returns false if it could not tell which. */
static bool apply_cancels(struct kgc_finalizers *finalizers, struct list_head *list)
{
	struct kgc_heap *heap = finalizers->marking->heap;
	struct kgc_finalizer *entry, *next, *cancel;
	struct xarray latest;
	unsigned long key;
	bool indexed;

	xa_init_flags(&latest, XA_FLAGS_ACCOUNT);
	indexed = index_cancels(heap, list, &latest);
	if (indexed && !xa_empty(&latest)) {
		list_for_each_entry_safe(entry, next, list, link) {
			cancel = xa_load(&latest, key_of(heap, entry));
			if (cancel && entry->cancels < cancel->cancels)
				kgc_notices_free(finalizers->queues->notices, entry);
			cond_resched();
		}
	}
	xa_for_each(&latest, key, cancel) {
		xa_erase(&latest, key);
		cond_resched();
	}
	xa_destroy(&latest);
	return indexed;
}

/* Marks nothing yet, so that an object that was registered twice is queued twice. */
static void sort_out(struct kgc_finalizers *finalizers, struct list_head *list,
		     struct list_head *dying)
{
	struct kgc_marking *marking = finalizers->marking;
	struct kgc_finalizer *entry, *next;

	list_for_each_entry_safe(entry, next, list, link) {
		unsigned long object;
		struct kgc_region *region = kgc_resolve(marking->heap, entry->ref, &object);
		bool dies = !region || kgc_weak_is_dying(marking, region, object);

		if (entry->is_cancel && (dies || (entry->applied && marking->ending_old))) {
			kgc_notices_free(finalizers->queues->notices, entry);
		} else if (dies) {
			list_move_tail(&entry->link, dying);
		} else {
			entry->applied = true;
			entry->ref = kgc_good_ref(marking->heap, region, object);
			list_move_tail(&entry->link, &finalizers->registered[region->state]);
		}
		cond_resched();
	}
}

void kgc_finalizers_rescue(struct kgc_finalizers *finalizers)
{
	struct kgc_marking *marking = finalizers->marking;
	LIST_HEAD(undecided);
	LIST_HEAD(dying);

	if (marking->ending_old)
		list_splice_init(&finalizers->registered[KGC_OLD], &undecided);
	list_splice_tail_init(&finalizers->registered[KGC_YOUNG], &undecided);
	kgc_notices_take(finalizers->queues->notices, &undecided);
	if (list_empty(&undecided))
		return;

	if (apply_cancels(finalizers, &undecided)) {
		sort_out(finalizers, &undecided, &dying);
	} else {
		/* None may be queued by mistake, so all live until the next cycle. */
		mark_list(marking, &undecided);
		list_splice(&undecided, &finalizers->registered[KGC_YOUNG]);
	}
	mark_list(marking, &dying);
	kgc_marking_drain(marking, NULL);
	kgc_queues_deliver(finalizers->queues, &dying);
}
