/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The finalization queues: objects that were found dead and kept, for the owner to take. They
 * are roots. A number is not used again until millions of others have been, so a notice for a
 * queue that has been removed leads nowhere.
 */
#ifndef KGC_MODULE_MARK_QUEUES_H
#define KGC_MODULE_MARK_QUEUES_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include "mark/marker.h"
#include "mutator/member.h"
#include "mutator/notices.h"

#define KGC_QUEUE_BITS		24

/**
 * struct kgc_queue - one of them
 * @objects: A list of &struct kgc_finalizer.
 * @member: The one that made it, whose common page says if it is empty. NULL for queue 0.
 * @notifier: Is signalled when the list has grown, or is NULL.
 * @id: Its number.
 * @link: Among those that are not empty.
 * @grown: The list has grown since the last signal.
 */
struct kgc_queue {
	struct list_head objects;
	struct kgc_member *member;
	struct kgc_notifier *notifier;
	u32 id;
	struct list_head link;
	bool grown;
};

/**
 * struct kgc_queues - a heap's queues
 * @members: Whose they are.
 * @notices: Where their entries came from.
 * @lock: Guards the rest.
 * @first: Queue 0, for which the heap's descriptors poll.
 * @by_id: The others.
 * @count: How many those are.
 * @last_id: The number that was given out last.
 * @ready: Those that are not empty.
 */
struct kgc_queues {
	struct kgc_members *members;
	struct kgc_notices *notices;
	struct mutex lock;	/* see above */
	struct kgc_queue first;
	struct xarray by_id;
	u32 count;
	u32 last_id;
	struct list_head ready;
};

void kgc_queues_init(struct kgc_queues *queues, struct kgc_members *members,
		     struct kgc_notices *notices);
void kgc_queues_destroy(struct kgc_queues *queues);

int kgc_queues_add(struct kgc_queues *queues, struct kgc_member *member, int eventfd, u32 *id);
int kgc_queues_remove(struct kgc_queues *queues, struct kgc_member *member, u32 id);
void kgc_queues_remove_all(struct kgc_queues *queues, struct kgc_member *member);

/*
 * Takes up to @most references off a queue, and returns how many. The calling thread holds its
 * lock until it has the objects among its roots, so that no scan of its stack comes in between.
 */
int kgc_queues_take(struct kgc_queues *queues, u32 id, kgc_ref_t *refs, int most);

/* Puts each of @entries in its queue. */
void kgc_queues_deliver(struct kgc_queues *queues, struct list_head *entries);

/* Calls @fn for the objects of each queue that has any. */
void kgc_queues_visit(struct kgc_queues *queues, void (*fn)(void *arg, struct list_head *objects),
		      void *arg);

/* For a forked child, in two steps. The second needs its common page. */
int kgc_queues_copy(struct kgc_queues *to, struct kgc_queues *from);
void kgc_queues_wake(struct kgc_queues *queues);

#endif /* KGC_MODULE_MARK_QUEUES_H */
