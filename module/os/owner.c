// SPDX-License-Identifier: GPL-2.0
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/poll.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "os/log.h"
#include "os/process.h"
#include "os/quota.h"

/* A gap of this share of the address space can be found in any ordinary process. */
#define ADDRESS_SHARE		8

/* The affinities of this many threads stand for all. */
#define SAMPLED_THREADS		256

/* Enough for the forwarding tables of a heap that fills its cgroup, and regions to copy to. */
#define OVERDRAFT_SHARE		8
#define MIN_OVERDRAFT_PAGES	(SZ_2M / PAGE_SIZE)

void kgc_owner_adopt(struct kgc_owner *owner)
{
	if (current->mm)
		mmgrab(current->mm);
	WRITE_ONCE(owner->tgid, get_pid(task_tgid(current)));
	cpumask_copy(&owner->cpus, &current->cpus_mask);
	owner->cpus_expire = jiffies;
	/* Pairs with the acquire in kgc_instance_enter(). Litmus: file_instance. */
	smp_store_release(&owner->mm, current->mm);
}

void kgc_owner_disown(struct kgc_owner *owner)
{
	put_pid(xchg(&owner->tgid, NULL));
	if (owner->mm)
		mmdrop(xchg(&owner->mm, NULL));
}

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
	kgc_owner_adopt(owner);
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
	kgc_owner_disown(owner);
	kfree(owner);
}

void kgc_owner_put(struct kgc_owner *owner)
{
	kref_put(&owner->ref, free_owner);
}

void kgc_owner_destroy(struct kgc_owner *owner)
{
	kgc_pressure_unwatch(owner);
	kgc_quota_put(owner->quota);
	kgc_owner_put(owner);
}

/* Workers read the mask meanwhile; it never becomes empty, and any state will do for them. */
static void refresh_cpus(struct kgc_owner *owner)
{
	struct task_struct *leader, *thread;
	int sampled = 0;

	rcu_read_lock();
	leader = pid_task(owner->tgid, PIDTYPE_TGID);
	if (leader) {
		cpumask_copy(&owner->cpus, &leader->cpus_mask);
		for_each_thread(leader, thread) {
			cpumask_or(&owner->cpus, &owner->cpus, &thread->cpus_mask);
			if (++sampled == SAMPLED_THREADS)
				break;
		}
	}
	rcu_read_unlock();
}

unsigned int kgc_owner_cpus(struct kgc_owner *owner)
{
	unsigned int cpu, count = 0;

	if (time_after_eq(jiffies, owner->cpus_expire)) {
		refresh_cpus(owner);
		owner->cpus_expire = jiffies + HZ / 10;
	}
	for_each_cpu_and(cpu, &owner->cpus, cpu_online_mask)
		count++;
	return count ?: 1;
}

/**
 * struct allowance - what the owner's memory cgroup and those above it allow
 * @limit: The tightest limit, in pages.
 * @room: The least room below any, in pages.
 * @excess: The most that any holds beyond its hard limit, in pages.
 */
struct allowance {
	unsigned long limit;
	unsigned long room;
	unsigned long excess;
};

#ifdef CONFIG_MEMCG
/* Page cache that the cgroup itself would give up before it ran out. */
static unsigned long reclaimable_pages(struct mem_cgroup *memcg)
{
	unsigned long pages = 0;
	int node, zone;

	for_each_online_node(node) {
		struct lruvec *lruvec = &memcg->nodeinfo[node]->lruvec;

		for (zone = 0; zone < MAX_NR_ZONES; zone++)
			pages += mem_cgroup_get_zone_lru_size(lruvec, LRU_INACTIVE_FILE, zone) +
				 mem_cgroup_get_zone_lru_size(lruvec, LRU_ACTIVE_FILE, zone) / 2;
	}
	return pages;
}

static void read_cgroups(struct kgc_owner *owner, struct allowance *allowance)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(owner->mm);
	struct page_counter *counter;
	unsigned long cache;

	if (!memcg)
		return;
	cache = reclaimable_pages(memcg);
	for (counter = &memcg->memory; counter; counter = counter->parent) {
		unsigned long hard = READ_ONCE(counter->max);
		unsigned long most = min(hard, READ_ONCE(counter->high));
		unsigned long used = page_counter_read(counter);

		allowance->limit = min(allowance->limit, most);
		allowance->room = min(allowance->room, most - min(most, used - min(used, cache)));
		allowance->excess = max(allowance->excess, used - min(used, hard));
	}
	mem_cgroup_put(memcg);
}
#else
static void read_cgroups(struct kgc_owner *owner, struct allowance *allowance)
{
}
#endif

static struct allowance allowance_of(struct kgc_owner *owner)
{
	struct allowance allowance = { .limit = ULONG_MAX, .room = ULONG_MAX };

	read_cgroups(owner, &allowance);
	return allowance;
}

enum kgc_host kgc_owner_host(void)
{
	return KGC_HOST_MODULE;
}

size_t kgc_owner_machine_bytes(void)
{
	return totalram_pages() * PAGE_SIZE;
}

size_t kgc_owner_memory_limit(struct kgc_owner *owner)
{
	return min(allowance_of(owner).limit, SIZE_MAX / PAGE_SIZE) * PAGE_SIZE;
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

size_t kgc_owner_headroom(struct kgc_owner *owner)
{
	unsigned long room = min_t(unsigned long, allowance_of(owner).room, si_mem_available());

	return min(room * PAGE_SIZE, kgc_quota_left(owner->quota, KGC_RESOURCE_BYTES));
}

unsigned long kgc_owner_excess(struct kgc_owner *owner)
{
	return allowance_of(owner).excess;
}

bool kgc_owner_may_overdraw(struct kgc_owner *owner, unsigned long forgiven)
{
	struct allowance allowance = allowance_of(owner);

	return allowance.excess <= forgiven + forgiven / OVERDRAFT_SHARE +
				   allowance.limit / OVERDRAFT_SHARE + MIN_OVERDRAFT_PAGES;
}

void kgc_owner_set_readable(struct kgc_owner *owner, bool readable)
{
	WRITE_ONCE(owner->readable, readable);
	if (readable)
		wake_up_interruptible_poll(&owner->poll_wait, EPOLLIN | EPOLLRDNORM);
}

void kgc_owner_log(struct kgc_owner *owner, const char *message)
{
	char name[TASK_COMM_LEN] = "";
	struct task_struct *leader;

	if (!kgc_may_log())
		return;
	rcu_read_lock();
	leader = pid_task(owner->tgid, PIDTYPE_TGID);
	if (leader)
		get_task_comm(name, leader);
	rcu_read_unlock();
	pr_notice("%*pE[%d]: %s\n", (int)strlen(name), name, pid_nr(owner->tgid), message);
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
