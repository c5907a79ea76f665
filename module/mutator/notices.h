/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Notices: what threads have said about finalization, until a marking takes it up. Each thread
 * collects its own in its block, and hands them in when that is full and at each handshake. So
 * whichever marking finds an object dead has every notice about it.
 */
#ifndef KGC_MODULE_MUTATOR_NOTICES_H
#define KGC_MODULE_MUTATOR_NOTICES_H

#include <linux/list.h>
#include <linux/spinlock.h>

#include "mutator/thread.h"

/**
 * struct kgc_finalizer - a notice as the kernel keeps it
 * @link: In one of the lists here or in mark/finalize.h.
 * @ref: The object. Marking heals it just as it does a slot.
 * @cancels: See &struct kgc_notice.
 * @queue: Likewise.
 * @is_cancel: Likewise.
 * @applied: A cancellation has been through a marking, after which no earlier notice can come.
 */
struct kgc_finalizer {
	struct list_head link;
	kgc_ref_t ref;
	u64 cancels;
	u32 queue;
	bool is_cancel;
	bool applied;
};

/**
 * struct kgc_notices - those that have been handed in
 * @count: How many a heap has, in whichever list.
 * @lock: Guards the rest.
 * @incoming: Those that no marking has taken.
 * @nr_incoming: How many those are.
 */
struct kgc_notices {
	atomic_long_t count;
	spinlock_t lock;	/* see above */
	struct list_head incoming;
	unsigned long nr_incoming;
};

void kgc_notices_init(struct kgc_notices *notices);

static inline bool kgc_notices_are_full(struct kgc_notices *notices)
{
	return atomic_long_read(&notices->count) >= KGC_MAX_FINALIZERS;
}

/* Whether there should be a cycle, even if the program does not allocate. */
bool kgc_notices_are_many(const struct kgc_notices *notices);

/* For KGC_IOC_FINALIZE, from a thread that holds its lock. */
int kgc_notices_add(struct kgc_notices *notices, struct kgc_thread *thread, kgc_addr_t address);

/* Empties the block of a thread that is the caller, quiet or gone. Fails with -ENOMEM. */
int kgc_notices_take_block(struct kgc_notices *notices, struct kgc_thread *thread);

/* Adds to the list @to, which belongs to @notices, a copy of each in @from. Fails with -ENOMEM. */
int kgc_notices_copy(struct kgc_notices *notices, struct list_head *to, struct list_head *from);

/* Moves the incoming ones to @list. */
void kgc_notices_take(struct kgc_notices *notices, struct list_head *list);

/* These take what they free off its list. */
void kgc_notices_free(struct kgc_notices *notices, struct kgc_finalizer *entry);
void kgc_notices_free_all(struct kgc_notices *notices, struct list_head *list);

#endif /* KGC_MODULE_MUTATOR_NOTICES_H */
