// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>

#include "mutator/notices.h"

/* This many take as much of the kernel's memory as a small nursery does of the heap. */
#define MANY_NOTICES	(SZ_8M / sizeof(struct kgc_finalizer))

void kgc_notices_init(struct kgc_notices *notices)
{
	spin_lock_init(&notices->lock);
	INIT_LIST_HEAD(&notices->incoming);
}

bool kgc_notices_are_many(const struct kgc_notices *notices)
{
	return READ_ONCE(notices->nr_incoming) >= MANY_NOTICES;
}

void kgc_notices_free(struct kgc_notices *notices, struct kgc_finalizer *entry)
{
	list_del(&entry->link);
	kfree(entry);
	atomic_long_dec(&notices->count);
}

void kgc_notices_free_all(struct kgc_notices *notices, struct list_head *list)
{
	struct kgc_finalizer *entry, *next;

	list_for_each_entry_safe(entry, next, list, link) {
		kgc_notices_free(notices, entry);
		cond_resched();
	}
}

/* The thread has adopted no other phase since it wrote @notice, so these are its colours. */
static bool record(struct kgc_notices *notices, struct kgc_thread *thread,
		   const struct kgc_notice *notice, struct list_head *list)
{
	struct kgc_finalizer *entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);

	if (!entry)
		return false;
	entry->ref = kgc_ref_in(READ_ONCE(notice->address) | thread->phase.colours);
	entry->cancels = READ_ONCE(notice->cancels);
	entry->queue = READ_ONCE(notice->queue);
	entry->is_cancel = READ_ONCE(notice->is_cancel);
	list_add_tail(&entry->link, list);
	atomic_long_inc(&notices->count);
	return true;
}

/* Takes all of them or none. */
static int hand_in(struct kgc_notices *notices, struct kgc_thread *thread,
		   const struct kgc_notice *first, u32 count)
{
	LIST_HEAD(list);
	u32 i;

	lockdep_assert_held(&thread->lock);
	for (i = 0; i < count; i++) {
		if (!record(notices, thread, first + i, &list)) {
			kgc_notices_free_all(notices, &list);
			return -ENOMEM;
		}
	}
	spin_lock(&notices->lock);
	list_splice_tail(&list, &notices->incoming);
	WRITE_ONCE(notices->nr_incoming, notices->nr_incoming + count);
	spin_unlock(&notices->lock);
	return 0;
}

int kgc_notices_add(struct kgc_notices *notices, struct kgc_thread *thread, kgc_addr_t address)
{
	const struct kgc_space *space = &thread->threads->heap->space;
	unsigned long object = kgc_object_at(&space->layout, address);
	const struct kgc_notice notice = {
		.address = kgc_addr_bits(address),
		.cancels = U64_MAX,
	};

	if (!IS_ALIGNED(object, KGC_WORD_BYTES) || !kgc_space_holder(space, object))
		return -EINVAL;
	return kgc_notices_are_full(notices) ? -ENOSPC : hand_in(notices, thread, &notice, 1);
}

int kgc_notices_take_block(struct kgc_notices *notices, struct kgc_thread *thread)
{
	struct kgc_thread_block *block = thread->block;
	u32 count = min(READ_ONCE(block->notice_count), thread->notice_capacity);
	int err = count ? hand_in(notices, thread, block->notices, count) : 0;

	if (err)
		return err;
	/* So each thread can take the heap past its limit by one block at most. */
	thread->notice_capacity = kgc_notices_are_full(notices) ? 0 : KGC_THREAD_NOTICES;
	WRITE_ONCE(block->notice_capacity, thread->notice_capacity);
	WRITE_ONCE(block->notice_count, 0);
	return 0;
}

int kgc_notices_copy(struct kgc_notices *notices, struct list_head *to, struct list_head *from)
{
	struct kgc_finalizer *entry, *copy;

	list_for_each_entry(entry, from, link) {
		copy = kmalloc(sizeof(*copy), KGC_GFP_QUIET);
		if (!copy)
			return -ENOMEM;
		*copy = *entry;
		list_add_tail(&copy->link, to);
		atomic_long_inc(&notices->count);
		cond_resched();
	}
	return 0;
}

void kgc_notices_take(struct kgc_notices *notices, struct list_head *list)
{
	spin_lock(&notices->lock);
	list_splice_tail_init(&notices->incoming, list);
	WRITE_ONCE(notices->nr_incoming, 0);
	spin_unlock(&notices->lock);
}
