// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "os/log.h"
#include "os/process.h"
#include "os/quota.h"

/* A gap of this share of the address space can be found in any ordinary process. */
#define ADDRESS_SHARE		8

/* The affinities of this many threads stand for all. */
#define SAMPLED_THREADS		256

struct kgc_owner *kgc_owner_create(void)
{
	struct kgc_owner *owner = kzalloc(sizeof(*owner), GFP_KERNEL_ACCOUNT);
	void *err;

	if (!owner)
		return ERR_PTR(-ENOMEM);
	owner->quota = kgc_quota_get();
	err = owner->quota;
	if (IS_ERR(err))
		goto free;
	owner->inode = kgc_inode_create();
	err = owner->inode;
	if (IS_ERR(err))
		goto put_quota;

	kref_init(&owner->ref);
	init_waitqueue_head(&owner->poll_wait);
	spin_lock_init(&owner->lock);
	INIT_LIST_HEAD(&owner->processes);
	cpumask_copy(&owner->cpus, &current->cpus_mask);
	owner->cpus_expire = jiffies;
	kgc_freezer_init(owner);
	return owner;

put_quota:
	kgc_quota_put(owner->quota);
free:
	kfree(owner);
	return err;
}

static void free_owner(struct kref *ref)
{
	struct kgc_owner *owner = container_of(ref, struct kgc_owner, ref);

	iput(owner->inode);
	kfree(owner);
}

void kgc_owner_put(struct kgc_owner *owner)
{
	kref_put(&owner->ref, free_owner);
}

void kgc_owner_destroy(struct kgc_owner *owner)
{
	kgc_freezer_destroy(owner);
	kgc_pressure_unwatch(owner);
	kgc_quota_put(owner->quota);
	mem_cgroup_put(owner->memcg);
	kgc_owner_put(owner);
}

struct sample {
	struct cpumask *cpus;
	int threads;
};

/* Workers read the mask meanwhile; it never becomes empty, and any state will do for them. */
static bool add_cpus(struct task_struct *thread, void *arg)
{
	struct sample *sample = arg;

	if (!sample->threads)
		cpumask_copy(sample->cpus, &thread->cpus_mask);
	cpumask_or(sample->cpus, sample->cpus, &thread->cpus_mask);
	return ++sample->threads == SAMPLED_THREADS;
}

unsigned int kgc_owner_cpus(struct kgc_owner *owner)
{
	unsigned int cpu, count = 0;

	if (time_after_eq(jiffies, owner->cpus_expire)) {
		kgc_owner_search(owner, add_cpus, &(struct sample){ &owner->cpus });
		owner->cpus_expire = jiffies + HZ / 10;
	}
	for_each_cpu_and(cpu, &owner->cpus, cpu_online_mask)
		count++;
	return count ?: 1;
}

enum kgc_host kgc_owner_host(void)
{
	return KGC_HOST_MODULE;
}

size_t kgc_owner_address_left(void)
{
	size_t limit = rlimit(RLIMIT_AS);

	return limit - min(limit, current->mm ? READ_ONCE(current->mm->total_vm) * PAGE_SIZE : 0);
}

size_t kgc_owner_address_room(struct kgc_owner *owner)
{
	if (rlimit(RLIMIT_AS) != RLIM_INFINITY)
		return 0;
	return min_t(size_t, TASK_SIZE, BIT_ULL(47)) / ADDRESS_SHARE;
}

void kgc_owner_set_readable(struct kgc_owner *owner, bool readable)
{
	WRITE_ONCE(owner->readable, readable);
	if (readable)
		wake_up_interruptible_poll(&owner->poll_wait, EPOLLIN | EPOLLRDNORM);
}

/* get_task_comm() would take a lock. A rename meanwhile can only mix the two names. */
static bool read_name(struct task_struct *thread, void *name)
{
	strscpy(name, thread->comm, TASK_COMM_LEN);
	return true;
}

void kgc_owner_log(struct kgc_owner *owner, const char *message)
{
	char name[TASK_COMM_LEN] = "";

	if (!kgc_may_log())
		return;
	kgc_owner_search(owner, read_name, name);
	pr_notice("%*pE[%d]: %s\n", (int)strlen(name), name, READ_ONCE(owner->pid), message);
}

bool kgc_may_observe(struct pid *process)
{
	struct task_struct *task = get_pid_task(process, PIDTYPE_PID);
	kuid_t uid = current_fsuid();
	kgid_t gid = current_fsgid();
	const struct cred *cred;
	bool may;

	if (!task)
		return false;
	cred = get_task_cred(task);
	may = (uid_eq(uid, cred->uid) && uid_eq(uid, cred->euid) && uid_eq(uid, cred->suid) &&
	       gid_eq(gid, cred->gid) && gid_eq(gid, cred->egid) && gid_eq(gid, cred->sgid)) ||
	      ns_capable_noaudit(cred->user_ns, CAP_SYS_PTRACE);
	put_cred(cred);
	put_task_struct(task);
	return may;
}
