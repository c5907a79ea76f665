// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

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

int kgc_finalizers_copy(struct kgc_finalizers *to, struct kgc_finalizers *from)
{
	struct kgc_notices *notices = to->queues->notices;

	kgc_notices_take(from->queues->notices, &from->registered[KGC_YOUNG]);
	return kgc_notices_copy(notices, &to->registered[KGC_YOUNG],
				&from->registered[KGC_YOUNG]) ?:
	       kgc_notices_copy(notices, &to->registered[KGC_OLD], &from->registered[KGC_OLD]) ?:
	       kgc_queues_copy(to->queues, from->queues);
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

/* The latest cancellation for each object and queue, in a table that is at most half full. */
struct cancels {
	struct kgc_heap *heap;
	struct kgc_finalizer **table;
	size_t size;
	u32 seed;
};

static unsigned long object_of(const struct cancels *cancels, const struct kgc_finalizer *entry)
{
	unsigned long object;

	kgc_resolve(cancels->heap, entry->ref, &object);
	return object;
}

/* The place of the cancellation that matches @entry, or an empty one for it. */
static struct kgc_finalizer **place_for(const struct cancels *cancels,
					const struct kgc_finalizer *entry)
{
	unsigned long object = object_of(cancels, entry);
	size_t at = jhash_3words(object, object >> 32, entry->queue, cancels->seed);

	for (;; at++) {
		struct kgc_finalizer **place = &cancels->table[at % cancels->size];

		if (!*place ||
		    ((*place)->queue == entry->queue && object_of(cancels, *place) == object))
			return place;
	}
}

/* Frees every notice that a later one cancels. Returns false without memory. */
static bool apply_cancels(struct kgc_finalizers *finalizers, struct list_head *list)
{
	struct cancels cancels = { finalizers->marking->heap };
	struct kgc_finalizer *entry, *next, **place;

	list_for_each_entry(entry, list, link) {
		cancels.size += 2 * entry->is_cancel;
		cond_resched();
	}
	if (!cancels.size)
		return true;
	cancels.seed = get_random_u32();
	cancels.table = kvcalloc(cancels.size, sizeof(*cancels.table), KGC_GFP_QUIET);
	if (!cancels.table)
		return false;

	list_for_each_entry(entry, list, link) {
		place = entry->is_cancel ? place_for(&cancels, entry) : NULL;
		if (place && (!*place || (*place)->cancels < entry->cancels))
			*place = entry;
		cond_resched();
	}
	list_for_each_entry_safe(entry, next, list, link) {
		place = place_for(&cancels, entry);
		if (*place && entry->cancels < (*place)->cancels)
			kgc_notices_free(finalizers->queues->notices, entry);
		cond_resched();
	}
	kvfree(cancels.table);
	return true;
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
