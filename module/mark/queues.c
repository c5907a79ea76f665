// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/queues.h"
#include "os/notifier.h"
#include "os/owner.h"

void kgc_queues_init(struct kgc_queues *queues, struct kgc_members *members,
		     struct kgc_notices *notices)
{
	queues->members = members;
	queues->notices = notices;
	mutex_init(&queues->lock);
	INIT_LIST_HEAD(&queues->first.objects);
	xa_init_flags(&queues->by_id, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&queues->ready);
}

static void free_queue(struct kgc_queues *queues, struct kgc_queue *queue)
{
	kgc_notices_free_all(queues->notices, &queue->objects);
	if (queue->notifier)
		kgc_notifier_put(queue->notifier);
	kfree(queue);
}

void kgc_queues_destroy(struct kgc_queues *queues)
{
	struct kgc_queue *queue;
	unsigned long id;

	kgc_notices_free_all(queues->notices, &queues->first.objects);
	xa_for_each(&queues->by_id, id, queue) {
		free_queue(queues, queue);
		cond_resched();
	}
	xa_destroy(&queues->by_id);
}

static struct kgc_queue *find(struct kgc_queues *queues, u32 id)
{
	lockdep_assert_held(&queues->lock);
	return id ? xa_load(&queues->by_id, id) : &queues->first;
}

/* For a queue that is about to get its first object, or has lost its last. */
static void set_ready(struct kgc_queues *queues, struct kgc_queue *queue, bool ready)
{
	lockdep_assert_held(&queues->lock);
	if (ready)
		list_add_tail(&queue->link, &queues->ready);
	else
		list_del(&queue->link);
	if (queue->member) {
		u16 *bucket = &queue->member->common->ready[queue->id % KGC_QUEUE_BUCKETS];

		WRITE_ONCE(*bucket, READ_ONCE(*bucket) + (ready ? 1 : -1));
	} else {
		kgc_owner_set_readable(queues->members->heap->owner, ready);
	}
}

static int number(struct kgc_queues *queues, struct kgc_queue *queue)
{
	int err;

	if (queues->count == KGC_MAX_QUEUES)
		return -ENOSPC;
	do {
		queues->last_id = (queues->last_id + 1) % BIT(KGC_QUEUE_BITS);
	} while (find(queues, queues->last_id));
	queue->id = queues->last_id;
	err = xa_insert(&queues->by_id, queue->id, queue, GFP_KERNEL_ACCOUNT);
	queues->count += !err;
	return err;
}

int kgc_queues_add(struct kgc_queues *queues, struct kgc_member *member, int eventfd, u32 *id)
{
	struct kgc_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	struct kgc_notifier *notifier;
	int err;

	if (!queue)
		return -ENOMEM;
	INIT_LIST_HEAD(&queue->objects);
	queue->member = member;
	notifier = eventfd == -1 ? NULL : kgc_notifier_get(eventfd);
	queue->notifier = IS_ERR(notifier) ? NULL : notifier;
	err = IS_ERR(notifier) ? PTR_ERR(notifier) : mutex_lock_killable(&queues->lock);
	if (!err) {
		err = number(queues, queue);
		*id = queue->id;
		mutex_unlock(&queues->lock);
	}
	if (err)
		free_queue(queues, queue);
	return err;
}

static int remove_if_of(struct kgc_queues *queues, struct kgc_queue *queue,
			struct kgc_member *member)
{
	lockdep_assert_held(&queues->lock);
	if (!queue || queue->member != member)
		return -ENOENT;
	xa_erase(&queues->by_id, queue->id);
	queues->count--;
	if (!list_empty(&queue->objects))
		set_ready(queues, queue, false);
	free_queue(queues, queue);
	return 0;
}

int kgc_queues_remove(struct kgc_queues *queues, struct kgc_member *member, u32 id)
{
	int err;

	if (mutex_lock_killable(&queues->lock))
		return -EINTR;
	err = remove_if_of(queues, find(queues, id), member);
	mutex_unlock(&queues->lock);
	return err;
}

void kgc_queues_remove_all(struct kgc_queues *queues, struct kgc_member *member)
{
	struct kgc_queue *queue;
	unsigned long id;

	mutex_lock(&queues->lock);
	xa_for_each(&queues->by_id, id, queue) {
		remove_if_of(queues, queue, member);
		cond_resched();
	}
	mutex_unlock(&queues->lock);
}

int kgc_queues_take(struct kgc_queues *queues, u32 id, kgc_ref_t *refs, int most)
{
	struct kgc_queue *queue;
	int count;

	if (mutex_lock_killable(&queues->lock))
		return -EINTR;
	queue = find(queues, id);
	for (count = 0; queue && count < most && !list_empty(&queue->objects); count++) {
		struct kgc_finalizer *entry = list_first_entry(&queue->objects,
							       struct kgc_finalizer, link);

		refs[count] = entry->ref;
		kgc_notices_free(queues->notices, entry);
	}
	if (count && list_empty(&queue->objects))
		set_ready(queues, queue, false);
	mutex_unlock(&queues->lock);
	return queue ? count : -ENOENT;
}

void kgc_queues_deliver(struct kgc_queues *queues, struct list_head *entries)
{
	struct kgc_finalizer *entry, *next;
	struct kgc_queue *queue;

	mutex_lock(&queues->lock);
	list_for_each_entry_safe(entry, next, entries, link) {
		queue = find(queues, entry->queue);
		if (!queue) {
			kgc_notices_free(queues->notices, entry);
		} else {
			if (list_empty(&queue->objects))
				set_ready(queues, queue, true);
			list_move_tail(&entry->link, &queue->objects);
			queue->grown = true;
		}
		cond_resched();
	}
	list_for_each_entry(queue, &queues->ready, link) {
		if (queue->grown && queue->notifier)
			kgc_notifier_signal(queue->notifier);
		queue->grown = false;
		cond_resched();
	}
	mutex_unlock(&queues->lock);
}

void kgc_queues_visit(struct kgc_queues *queues, void (*fn)(void *arg, struct list_head *objects),
		      void *arg)
{
	struct kgc_queue *queue;

	mutex_lock(&queues->lock);
	list_for_each_entry(queue, &queues->ready, link)
		fn(arg, &queue->objects);
	mutex_unlock(&queues->lock);
}

static int copy_queue(struct kgc_queues *to, struct kgc_queue *queue)
{
	struct kgc_queue *copy = kzalloc(sizeof(*copy), KGC_GFP_QUIET);

	if (!copy || xa_insert(&to->by_id, queue->id, copy, KGC_GFP_QUIET)) {
		kfree(copy);
		return -ENOMEM;
	}
	INIT_LIST_HEAD(&copy->objects);
	copy->id = queue->id;
	copy->member = kgc_members_first(to->members);
	copy->notifier = queue->notifier;
	if (copy->notifier)
		kgc_notifier_hold(copy->notifier);
	return kgc_notices_copy(to->notices, &copy->objects, &queue->objects);
}

int kgc_queues_copy(struct kgc_queues *to, struct kgc_queues *from)
{
	struct kgc_queue *queue;
	unsigned long id;
	int err;

	mutex_lock(&from->lock);
	to->count = from->count;
	to->last_id = from->last_id;
	err = kgc_notices_copy(to->notices, &to->first.objects, &from->first.objects);
	xa_for_each(&from->by_id, id, queue) {
		err = err ?: copy_queue(to, queue);
		cond_resched();
	}
	mutex_unlock(&from->lock);
	return err;
}

void kgc_queues_wake(struct kgc_queues *queues)
{
	struct kgc_queue *queue;
	unsigned long id;

	mutex_lock(&queues->lock);
	if (!list_empty(&queues->first.objects))
		set_ready(queues, &queues->first, true);
	xa_for_each(&queues->by_id, id, queue) {
		if (!list_empty(&queue->objects))
			set_ready(queues, queue, true);
		cond_resched();
	}
	mutex_unlock(&queues->lock);
}
