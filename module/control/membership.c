// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>

#include "control/collector.h"
#include "control/membership.h"
#include "mutator/unborn.h"

static int bequeath(struct kgc_collector *gc, struct kgc_member *member, struct kgc_thread *thread)
{
	bool first = true;
	int err;

	do {
		err = kgc_thread_enter(&gc->handshake, thread);
		if (err)
			return err;
		if (first)
			kgc_unborn_keep_words(member->heir, thread);
		first = false;
		err = kgc_thread_enlist_heir(member->heir, thread);
		if (err)
			kgc_thread_leave(thread);
	} while (err);
	/* Under the lock, or a whole cycle could pass between the words and the pins. */
	err = kgc_member_inherit(member, thread->member);
	kgc_thread_leave(thread);
	return err;
}

static struct kgc_member *add_member(struct kgc_collector *gc, struct kgc_thread *thread)
{
	struct kgc_member *member = kgc_member_create(&gc->members);
	int err;

	if (!member)
		return ERR_PTR(-ENOMEM);
	err = kgc_member_commit_common(member) ?: kgc_thread_create_heir(member, thread) ?:
	      kgc_members_add(&gc->members, member, thread->member);
	if (err) {
		kgc_member_destroy(member);
		return ERR_PTR(err);
	}
	err = bequeath(gc, member, thread);
	if (!err)
		return member;
	kgc_membership_end(member);
	kgc_membership_release(member);
	return ERR_PTR(err);
}

struct kgc_member *kgc_membership_grant(struct kgc_collector *gc, struct kgc_thread *thread)
{
	struct kgc_collector *copy;

	if (gc->heap.is_shared)
		return add_member(gc, thread);
	copy = kgc_collector_fork(gc, thread);
	return IS_ERR(copy) ? ERR_CAST(copy) : kgc_members_first(&copy->members);
}

int kgc_membership_take(struct kgc_member *member)
{
	struct kgc_collector *gc = kgc_collector_of(member);

	return gc->heap.is_shared ? 0 : kgc_fork_wake(gc);
}

void kgc_membership_end(struct kgc_member *member)
{
	struct kgc_collector *gc = kgc_collector_of(member);

	kgc_process_leave(member->process, gc->heap.owner);
	if (atomic_dec_and_test(&gc->members.present))
		kgc_collector_stop(gc);
}

void kgc_membership_release(struct kgc_member *member)
{
	struct kgc_collector *gc = kgc_collector_of(member);

	kgc_member_leave(member);
	/* The handshake in progress may be waiting for its threads. */
	kgc_handshake_wake(&gc->handshake);
	if (atomic_dec_and_test(&gc->members.holders))
		kgc_collector_destroy(gc);
}
