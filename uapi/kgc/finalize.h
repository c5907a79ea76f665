/* SPDX-License-Identifier: MIT */
/*
 * Finalization: getting objects back when they die, and counting what they own elsewhere.
 */
#ifndef KGC_FINALIZE_H
#define KGC_FINALIZE_H

#include "alloc.h"
#include "common.h"

/**
 * kgc_finalize() - have an object queued when nothing else keeps it alive
 * @object: The start of a heap object.
 *
 * Each call queues the object once. It and all that it refers to stay intact,
 * but weak slots that led to any of them are cleared first. Objects that die
 * together are queued together, in no particular order.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_finalize(const void *object)
{
	return kgc__call_object(KGC_IOC_FINALIZE, object);
}

/**
 * kgc_next_finalized() - take an object off the process's own queue
 *
 * Return: The object, which is ordinary again, or NULL with errno set to ENOENT
 * if the queue is empty. It never waits.
 */
static inline void *kgc_next_finalized(void)
{
	int err = kgc__call_plain(KGC_IOC_NEXT_FINALIZED, 0);

	return err ? kgc__fail_alloc(err) : kgc__take_handed();
}

/**
 * kgc_finalizer_fd() - a descriptor that polls readable while the queue is not empty
 *
 * Return: The descriptor, which the program must not read or close, or a
 * negative errno.
 */
static inline int kgc_finalizer_fd(void)
{
	int err = kgc_attach();

	return err ? err : kgc__fd();
}

/**
 * kgc_queue_create() - make a finalization queue that no other code drains
 * @eventfd: One to signal whenever objects arrive, which must stay open, or -1.
 *
 * Return: The queue's number, which is above 0, or a negative errno.
 */
static inline int kgc_queue_create(int eventfd)
{
	struct kgc_ioc_queue arg = { 0, 0, 0, eventfd, 0, 0 };
	int err = kgc__call(KGC_IOC_QUEUE_ADD, &arg, sizeof(arg));

	return err ? err : (int)arg.id;
}

/**
 * kgc_queue_destroy() - drop a queue, and let the objects for it just die
 * @queue: From kgc_queue_create().
 *
 * Return: 0, or -ENOENT if there is no such queue.
 */
static inline int kgc_queue_destroy(int queue)
{
	struct kgc_ioc_queue arg = { 0, 0, (uint32_t)queue, 0, 0, 0 };

	return kgc__call(KGC_IOC_QUEUE_REMOVE, &arg, sizeof(arg));
}

static inline int kgc__give_notice(int queue, const void *object, bool is_cancel)
{
	int err = queue <= 0 ? -EINVAL : kgc__attach_common();
	struct kgc_thread_block *self = kgc__self;
	struct kgc_notice *notice;

	if (!err && (kgc__address(object) - self->base >= self->heap_bytes ||
		     kgc__address(object) % 8))
		err = -EINVAL;
	while (!err) {
		self = kgc__begin();
		if (KGC__LIKELY(!kgc__armed(self) && self->notice_count < self->notice_capacity &&
				!(self->flags & KGC_THREAD_REPORT_WRITE)))
			break;
		kgc__end(self);
		err = kgc__call_plain(KGC_IOC_SYNC, (uint32_t)KGC_SYNC_WRITE | KGC_SYNC_NOTICES);
	}
	if (err)
		return err;
	notice = &self->notices[self->notice_count];
	notice->address = kgc__address(object);
	notice->cancels = is_cancel ?
			  __atomic_add_fetch(&kgc__common()->cancels, 1, __ATOMIC_RELAXED) :
				      KGC__READ(kgc__common()->cancels);
	notice->queue = (uint32_t)queue;
	notice->is_cancel = is_cancel;
	/* Model: abandon. */
	KGC__BARRIER();
	KGC__WRITE(self->notice_count, self->notice_count + 1);
	kgc__end(self);
	return 0;
}

/**
 * kgc_queue_watch() - kgc_finalize() for a queue of one's own
 * @queue: From kgc_queue_create().
 * @object: The start of a heap object.
 *
 * A thread makes one system call for %KGC_THREAD_NOTICES of these.
 *
 * Return: 0, -EINVAL, or -ENOSPC past %KGC_MAX_FINALIZERS.
 */
static inline int kgc_queue_watch(int queue, const void *object)
{
	return kgc__give_notice(queue, object, false);
}

/**
 * kgc_queue_cancel() - undo every kgc_queue_watch() so far of an object
 * @queue: The same queue.
 * @object: The object. It need not be watched, and stays in the queue if it is there already.
 *
 * Return: As for kgc_queue_watch().
 */
static inline int kgc_queue_cancel(int queue, const void *object)
{
	return kgc__give_notice(queue, object, true);
}

/**
 * kgc_queue_take() - take objects off a queue
 * @queue: From kgc_queue_create().
 * @objects: Where to put them, which must be a local or in a stack that the thread has entered.
 * @most: Its length. One call takes up to %KGC_THREAD_HANDED.
 *
 * It never waits, and for an empty queue it makes no system call.
 *
 * Return: How many it took, or a negative errno.
 */
static inline int kgc_queue_take(int queue, void **objects, size_t most)
{
	struct kgc_ioc_queue arg = { 0, 0, (uint32_t)queue, 0, KGC_THREAD_HANDED, 0 };
	int err = queue <= 0 ? -EINVAL : kgc__attach_common();
	uint32_t i;

	if (err || !KGC__READ(kgc__common()->ready[queue % KGC_QUEUE_BUCKETS]))
		return err;
	if (most < arg.count)
		arg.count = (uint32_t)most;
	/* A signal handler may have jumped out of the last call. */
	for (i = 0; i < KGC_THREAD_HANDED; i++)
		KGC__WRITE(kgc__self->handed_batch[i], 0);
	err = kgc__call(KGC_IOC_QUEUE_TAKE, &arg, sizeof(arg));
	for (i = 0; !err && i < arg.count; i++) {
		objects[i] = kgc__pointer(KGC__READ(kgc__self->handed_batch[i]));
		/* Model: snapshot. */
		KGC__BARRIER();
		KGC__WRITE(kgc__self->handed_batch[i], 0);
	}
	return err ? err : (int)arg.count;
}

/* A thread tells the kernel once its changes add up to this much. */
#define KGC__EXTERNAL_BYTES	(128 << 10)

/**
 * kgc_external() - count memory that objects own outside the heap towards the next cycle
 * @bytes: How much more there is, or when negative how much has been released.
 *
 * Without it, small objects with finalizers can hold gigabytes and cause no cycle. Like an
 * allocation, it slows the thread down if the collector is behind, and waits if that is far.
 *
 * Return: 0, -ENODEV, or -EINVAL for more than 128 TiB.
 */
static inline int kgc_external(int64_t bytes)
{
	struct kgc_ioc_external arg = KGC__ZERO;
	int err = kgc__attach_common();

	if (err || bytes < -KGC_MAX_EXTERNAL_BYTES / 2 || bytes > KGC_MAX_EXTERNAL_BYTES / 2)
		return err ? err : -EINVAL;
	arg.bytes = kgc__self->external + bytes;
	if (arg.bytes > -KGC__EXTERNAL_BYTES && arg.bytes < KGC__EXTERNAL_BYTES) {
		kgc__self->external = arg.bytes;
		return 0;
	}
	kgc__self->external = 0;
	return kgc__call(KGC_IOC_EXTERNAL, &arg, sizeof(arg));
}

#endif /* KGC_FINALIZE_H */
