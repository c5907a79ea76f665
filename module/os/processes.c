// SPDX-License-Identifier: GPL-2.0
/*
 * The processes that make up an owner. Most owners have one.
 */
#include <linux/memcontrol.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "os/compat.h"
#include "os/process.h"

struct kgc_process *kgc_process_create(void)
{
	struct kgc_process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);

	if (process) {
		kref_init(&process->ref);
		INIT_LIST_HEAD(&process->link);
	}
	return process;
}

static void free_process(struct kref *ref)
{
	struct kgc_process *process = container_of(ref, struct kgc_process, ref);

	put_pid(process->tgid);
	if (process->mm)
		mmdrop(process->mm);
	kfree(process);
}

void kgc_process_put(struct kgc_process *process)
{
	kref_put(&process->ref, free_process);
}

static struct kgc_process *eldest(struct kgc_owner *owner)
{
	lockdep_assert_held(&owner->lock);
	return list_first_entry_or_null(&owner->processes, struct kgc_process, link);
}

void kgc_process_adopt(struct kgc_process *process, struct kgc_owner *owner)
{
	if (current->mm)
		mmgrab(current->mm);
	WRITE_ONCE(process->tgid, get_pid(task_tgid(current)));
	/* Pairs with the acquire in kgc_instance_enter(). Litmus: file_instance. */
	smp_store_release(&process->mm, current->mm);
	spin_lock(&owner->lock);
	list_add_tail(&process->link, &owner->processes);
	WRITE_ONCE(owner->pid, pid_nr(eldest(owner)->tgid));
	spin_unlock(&owner->lock);
}

void kgc_process_leave(struct kgc_process *process, struct kgc_owner *owner)
{
	spin_lock(&owner->lock);
	list_del_init(&process->link);
	if (eldest(owner))
		WRITE_ONCE(owner->pid, pid_nr(eldest(owner)->tgid));
	spin_unlock(&owner->lock);
}

bool kgc_owner_is_current(struct kgc_owner *owner)
{
	struct kgc_process *process;
	bool found = false;

	if (!current->mm)
		return false;
	spin_lock(&owner->lock);
	list_for_each_entry(process, &owner->processes, link)
		found |= process->mm == current->mm;
	spin_unlock(&owner->lock);
	return found;
}

struct mm_struct *kgc_owner_grab_mm(struct kgc_owner *owner)
{
	struct mm_struct *mm = kgc_owner_is_current(owner) ? current->mm : NULL;

	spin_lock(&owner->lock);
	if (!mm && eldest(owner))
		mm = eldest(owner)->mm;
	if (mm)
		mmgrab(mm);
	spin_unlock(&owner->lock);
	return mm;
}

static bool search_process(struct kgc_process *process, kgc_thread_test *test, void *arg)
{
	struct task_struct *thread, *leader = pid_task(process->tgid, PIDTYPE_TGID);

	if (!leader)
		return false;
	for_each_thread(leader, thread)
		if (test(thread, arg))
			return true;
	return false;
}

bool kgc_owner_search(struct kgc_owner *owner, kgc_thread_test *test, void *arg)
{
	struct kgc_process *process;
	bool found = false;

	spin_lock(&owner->lock);
	rcu_read_lock();
	list_for_each_entry(process, &owner->processes, link) {
		found = search_process(process, test, arg);
		if (found)
			break;
	}
	rcu_read_unlock();
	spin_unlock(&owner->lock);
	return found;
}

struct mem_cgroup *kgc_owner_get_memcg(struct kgc_owner *owner)
{
	struct mem_cgroup *memcg = READ_ONCE(owner->memcg);
	struct mm_struct *mm;

	if (memcg)
		return kgc_memcg_get(memcg);
	mm = kgc_owner_grab_mm(owner);
	memcg = get_mem_cgroup_from_mm(mm);
	if (mm)
		mmdrop(mm);
	return memcg;
}

/* There will be moments with no process to ask, and the answer then would be the root cgroup. */
void kgc_owner_fix_memcg(struct kgc_owner *owner)
{
	struct mem_cgroup *memcg = kgc_owner_get_memcg(owner);

	if (cmpxchg(&owner->memcg, NULL, memcg))
		mem_cgroup_put(memcg);
}

/* Pages cannot be taken from one mapping of a file alone. The other processes take faults. */
void kgc_process_shut_out(struct kgc_process *process, struct kgc_owner *owner)
{
	if (process->mm && atomic_read(&process->mm->mm_users))
		unmap_mapping_range(owner->inode->i_mapping, 0, 0, true);
}
