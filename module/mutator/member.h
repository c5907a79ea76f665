/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The members of a heap: the processes that use it, and what goes when one of them does. Only a
 * heap that is shared with forked children has more than one.
 *
 * A member is made before its process is, by the thread that forks, and is unborn until the child
 * attaches. It has left once no call of its can be inside the heap. The driver then reaps it
 * between two cycles, when its threads are gone. Model: members.
 */
#ifndef KGC_MODULE_MUTATOR_MEMBER_H
#define KGC_MODULE_MUTATOR_MEMBER_H

#include "mutator/stacks.h"

/**
 * struct kgc_member - one process's part in a heap
 * @members: The set that it is in.
 * @process: Whose memory its stacks are in.
 * @memory: In a shared heap, holds @common and the records of its ranges, which every member
 *	has at the same addresses. Otherwise NULL, and they are in the heap's own.
 * @common: The kernel's view of what its threads share. Not trusted.
 * @lineage: See &struct kgc_common.
 * @threads: Those that have attached, by key, for each to find itself without a lock.
 * @nr_threads: How many it has, under &kgc_threads.lock.
 * @heir: While it is unborn, the thread that the child is to become.
 * @pins: Its pins.
 * @stacks: Its ranges.
 * @passed: The last handshake in which its parked ranges were read, or its parent's for it.
 * @external: What it has reported of memory outside the heap.
 * @has_left: See above.
 * @link: In the set, after its parent.
 */
struct kgc_member {
	struct kgc_members *members;
	struct kgc_process *process;
	struct kgc_memory *memory;
	struct kgc_common *common;
	u64 lineage;
	struct xarray threads;
	unsigned int nr_threads;
	struct kgc_thread *heir;
	struct kgc_pins pins;
	struct kgc_stacks stacks;
	u64 passed;
	atomic_long_t external;
	bool has_left;
	struct list_head link;
};

/**
 * struct kgc_members - all of them
 * @heap: Whose they are.
 * @roots: Where their roots go.
 * @pass: The driver sets it while no handshake takes roots.
 * @present: How many have not ended. The heap ends with the last.
 * @holders: How many have not left. The heap is freed with the last.
 * @nr_pins: How many addresses they have pinned together.
 * @lock: Guards the rest, and each member's @passed and @has_left.
 * @scanning: See &struct kgc_stacks.
 * @all: Only the driver removes from it.
 * @count: Its length.
 */
struct kgc_members {
	struct kgc_heap *heap;
	struct kgc_roots *roots;
	struct kgc_stack_pass pass;
	atomic_t present;
	atomic_t holders;
	atomic_long_t nr_pins;
	struct mutex lock;	/* see above */
	u64 scanning;
	struct list_head all;
	unsigned int count;
};

/* The only member of a heap that is not shared, or has just been made. */
static inline struct kgc_member *kgc_members_first(struct kgc_members *members)
{
	return list_first_entry(&members->all, struct kgc_member, link);
}

/* For the driver, which then also meets those that are added meanwhile. Begin with NULL. */
static inline struct kgc_member *kgc_members_next(struct kgc_members *members,
						  struct kgc_member *member)
{
	struct list_head *next;

	mutex_lock(&members->lock);
	next = member ? member->link.next : members->all.next;
	mutex_unlock(&members->lock);
	return next == &members->all ? NULL : list_entry(next, struct kgc_member, link);
}

static inline struct kgc_memory *kgc_member_memory(const struct kgc_member *member)
{
	return member->memory ?: member->members->heap->space.memory;
}

void kgc_members_init(struct kgc_members *members, struct kgc_roots *roots);
void kgc_members_destroy(struct kgc_members *members);

/* Once the heap has its span. The member is nobody yet, and in no set. Returns NULL or it. */
struct kgc_member *kgc_member_create(struct kgc_members *members);
void kgc_member_destroy(struct kgc_member *member);

int kgc_member_commit_common(struct kgc_member *member);

/* Gives @member the pins and ranges of @parent. Fails with -ENOMEM, -ENOSPC or -EINTR. */
int kgc_member_inherit(struct kgc_member *member, struct kgc_member *parent);

/* @parent is NULL for the first. Fails with -EAGAIN past the limit. */
int kgc_members_add(struct kgc_members *members, struct kgc_member *member,
		    struct kgc_member *parent);

/* The caller must not touch @member afterwards. */
void kgc_member_leave(struct kgc_member *member);

bool kgc_member_has_left(struct kgc_member *member);

/* Takes a member that has left, and has no threads, out of the set. Returns NULL if none has. */
struct kgc_member *kgc_members_take_dead(struct kgc_members *members);

/* Ranges are to be scanned for the handshake @sequence, or for none if that is 0. */
void kgc_members_set_scanning(struct kgc_members *members, u64 sequence);

/* As kgc_stacks_scan_parked(), but may fail with -EAGAIN while @member is unborn. */
int kgc_member_scan_parked(struct kgc_member *member, u32 *id);

#endif /* KGC_MODULE_MUTATOR_MEMBER_H */
