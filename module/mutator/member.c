// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "mutator/member.h"
#include "mutator/unborn.h"
#include "os/memory.h"

void kgc_members_init(struct kgc_members *members, struct kgc_roots *roots)
{
	members->heap = roots->heap;
	members->roots = roots;
	atomic_set(&members->present, 1);
	atomic_set(&members->holders, 1);
	mutex_init(&members->lock);
	INIT_LIST_HEAD(&members->all);
}

void kgc_members_destroy(struct kgc_members *members)
{
	struct kgc_member *member, *next;

	list_for_each_entry_safe(member, next, &members->all, link)
		kgc_member_destroy(member);
}

struct kgc_member *kgc_member_create(struct kgc_members *members)
{
	struct kgc_member *member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	struct kgc_heap *heap = members->heap;
	size_t file_bytes = kgc_layout_tables(&heap->space.layout, KGC_GENERATIONS);

	if (!member)
		return NULL;
	member->members = members;
	member->lineage = (u64)(get_random_u32() | 1) << 32;
	xa_init_flags(&member->threads, XA_FLAGS_ACCOUNT);
	kgc_pins_init(&member->pins, heap, &members->nr_pins);
	member->process = kgc_process_create();
	if (heap->is_shared)
		member->memory = kgc_memory_create(heap->owner, file_bytes, 0);
	kgc_stacks_init(&member->stacks, members->roots, &members->pass, member->process,
			member->memory);
	if (member->process && (member->memory || !heap->is_shared))
		return member;
	kgc_member_destroy(member);
	return NULL;
}

void kgc_member_destroy(struct kgc_member *member)
{
	struct kgc_heap *heap = member->members->heap;

	if (member->heir)
		kgc_thread_free(member->heir);
	kgc_stacks_destroy(&member->stacks);
	kgc_pins_destroy(&member->pins);
	xa_destroy(&member->threads);
	if (member->common)
		kgc_memory_release(kgc_member_memory(member),
				   kgc_layout_common(&heap->space.layout),
				   KGC_COMMON_BYTES, member->common);
	if (member->memory)
		kgc_memory_destroy(member->memory);
	if (member->process) {
		kgc_process_leave(member->process, heap->owner);
		kgc_process_put(member->process);
	}
	kfree(member);
}

int kgc_member_commit_common(struct kgc_member *member)
{
	const struct kgc_layout *layout = &member->members->heap->space.layout;

	BUILD_BUG_ON(sizeof(struct kgc_common) > KGC_COMMON_BYTES);
	member->common = kgc_memory_commit(kgc_member_memory(member), kgc_layout_common(layout),
					   KGC_COMMON_BYTES);
	if (!member->common)
		return -ENOMEM;
	member->common->lineage = member->lineage;
	return 0;
}

int kgc_member_inherit(struct kgc_member *member, struct kgc_member *parent)
{
	return kgc_pins_copy(&member->pins, &parent->pins, false) ?:
	       kgc_stacks_clone(&member->stacks, &parent->stacks);
}

int kgc_members_add(struct kgc_members *members, struct kgc_member *member,
		    struct kgc_member *parent)
{
	int err = 0;

	mutex_lock(&members->lock);
	if (members->count == KGC_MAX_MEMBERS)
		err = -EAGAIN;
	if (!err && parent) {
		atomic_inc(&members->present);
		atomic_inc(&members->holders);
		/* Its parent is alive now, and so was when it was read. */
		member->passed = parent->passed;
		member->stacks.scanning = members->scanning;
	}
	if (!err) {
		list_add_tail(&member->link, &members->all);
		WRITE_ONCE(members->count, members->count + 1);
	}
	mutex_unlock(&members->lock);
	return err;
}

void kgc_member_leave(struct kgc_member *member)
{
	struct kgc_members *members = member->members;

	mutex_lock(&members->lock);
	WRITE_ONCE(member->has_left, true);
	mutex_unlock(&members->lock);
	kgc_events_post(&members->heap->events, KGC_EVENT_REAP);
}

bool kgc_member_has_left(struct kgc_member *member)
{
	bool has_left = READ_ONCE(member->has_left);

	/* The lock makes visible whatever it wrote before it left. */
	if (has_left) {
		mutex_lock(&member->members->lock);
		mutex_unlock(&member->members->lock);
	}
	return has_left;
}

struct kgc_member *kgc_members_take_dead(struct kgc_members *members)
{
	struct kgc_member *member, *dead = NULL;

	mutex_lock(&members->lock);
	list_for_each_entry(member, &members->all, link) {
		/* Only the driver removes threads, and a member that has left gains none. */
		if (READ_ONCE(member->has_left) && !member->nr_threads) {
			dead = member;
			list_del(&dead->link);
			WRITE_ONCE(members->count, members->count - 1);
			break;
		}
	}
	mutex_unlock(&members->lock);
	return dead;
}

void kgc_members_set_scanning(struct kgc_members *members, u64 sequence)
{
	struct kgc_member *member = NULL;

	mutex_lock(&members->lock);
	members->scanning = sequence;
	mutex_unlock(&members->lock);
	while ((member = kgc_members_next(members, member)))
		kgc_stacks_set_scanning(&member->stacks, sequence);
}

/* The parent's ranges cannot stand in for a child's, since it may die before they are read. */
static int scan_parked(struct kgc_member *member, u32 *id)
{
	struct kgc_thread *heir = READ_ONCE(member->heir);
	bool is_unborn, noted;

	if (!READ_ONCE(member->stacks.table.end) || READ_ONCE(member->has_left))
		return 0;
	if (heir) {
		mutex_lock(&heir->lock);
		is_unborn = !heir->task;
		noted = is_unborn && kgc_unborn_note_roots(heir);
		mutex_unlock(&heir->lock);
		if (is_unborn)
			return noted ? 0 : -EAGAIN;
	}
	return kgc_stacks_scan_parked(&member->stacks, id);
}

int kgc_member_scan_parked(struct kgc_member *member, u32 *id)
{
	struct kgc_members *members = member->members;
	int err;

	if (member->passed == members->scanning)
		return 0;
	err = scan_parked(member, id);
	if (err)
		return err;
	mutex_lock(&members->lock);
	member->passed = members->scanning;
	mutex_unlock(&members->lock);
	return 0;
}
