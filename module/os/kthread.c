// SPDX-License-Identifier: GPL-2.0
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <uapi/linux/sched/types.h>

#include "os/compat.h"
#include "os/process.h"
#include "os/quota.h"
#include "os/kthread.h"

static bool join_cgroups = true;
module_param(join_cgroups, bool, 0644);
MODULE_PARM_DESC(join_cgroups, "Run collector threads in their owner's cgroups (default Y)");

/* Longer than a time slice, so it takes a real-time task or a crowd to keep a CPU this long. */
#define RESCUE_JIFFIES	msecs_to_jiffies(20)

/* How long a kthread then stays where the scheduler puts it. */
#define STAY_JIFFIES	HZ

/* About what is left of a thread's exit once it has been stopped. */
#define EXIT_POLL_US	50

/* The smallest quota that cpu.max takes, so there is no use in looking more often. */
#define CHARGE_NS	NSEC_PER_MSEC

struct kgc_kthread {
	struct kgc_owner *owner;
	struct task_struct *task;
	void (*fn)(void *arg);
	void *arg;
	int nice;
	struct kgc_follower follower;
	u64 charged_ns;
	unsigned long stay_until;
	struct delayed_work rescue;
	struct cpumask destination;	/* while it is on its way */
	struct cpumask allowed;		/* once it is there */
	struct cpumask refuge;		/* scratch space for the rescue */
};

/* The kthread may not have set out yet, or be preempted on arrival, so this goes on. */
static void rescue(struct work_struct *work)
{
	struct kgc_kthread *kthread = container_of(work, struct kgc_kthread, rescue.work);

	kthread->stay_until = jiffies + STAY_JIFFIES;
	if (!cpumask_andnot(&kthread->refuge, &kthread->owner->cpus, &kthread->destination))
		return;
	set_cpus_allowed_ptr(kthread->task, &kthread->refuge);
	queue_delayed_work(kgc_unbound_queue, &kthread->rescue, RESCUE_JIFFIES);
}

static void allow_owners_cpus(struct kgc_kthread *kthread)
{
	if (!cpumask_equal(&kthread->owner->cpus, &current->cpus_mask))
		set_cpus_allowed_ptr(current, &kthread->owner->cpus);
}

static void go_to_destination(struct kgc_kthread *kthread)
{
	/* A thread may have moved to a CPU that the owner is not yet known to use. */
	cpumask_or(&kthread->allowed, &kthread->owner->cpus, &kthread->destination);
	queue_delayed_work(kgc_unbound_queue, &kthread->rescue, RESCUE_JIFFIES);
	set_cpus_allowed_ptr(current, &kthread->destination);
	set_cpus_allowed_ptr(current, &kthread->allowed);
	cancel_delayed_work_sync(&kthread->rescue);
	if (!cpumask_equal(&kthread->allowed, &current->cpus_mask))
		set_cpus_allowed_ptr(current, &kthread->allowed);
}

static int run(void *arg)
{
	struct kgc_kthread *kthread = arg;
	struct sched_attr attr = { .sched_policy = SCHED_BATCH, .sched_nice = kthread->nice };
	struct mem_cgroup *memcg = kgc_owner_get_memcg(kthread->owner);
	struct mem_cgroup *previous = set_active_memcg(memcg);

	allow_kernel_signal(SIGKILL);
	sched_setattr_nocheck(current, &attr);
	allow_owners_cpus(kthread);

	kthread->fn(kthread->arg);

	kgc_freezer_leave(kthread->owner, &kthread->follower);
	set_active_memcg(previous);
	mem_cgroup_put(memcg);
	return 0;
}

struct kgc_owner *kgc_kthread_current_owner(void)
{
	if (!(current->flags & PF_KTHREAD) || kthread_func(current) != run)
		return NULL;
	return ((struct kgc_kthread *)kthread_data(current))->owner;
}

struct kgc_kthread *kgc_kthread_start(struct kgc_owner *owner, unsigned int index,
				      void (*fn)(void *arg), void *arg)
{
	struct kgc_kthread *kthread;
	int err = -ENOMEM;

	if (!kgc_quota_charge(owner->quota, KGC_RESOURCE_WORKERS, 1))
		return ERR_PTR(-EDQUOT);
	kthread = kzalloc(sizeof(*kthread),
			  GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	if (!kthread)
		goto uncharge;
	kthread->owner = owner;
	kthread->fn = fn;
	kthread->arg = arg;
	kthread->nice = task_nice(current);
	kthread->stay_until = jiffies;
	INIT_DELAYED_WORK(&kthread->rescue, rescue);
	kthread->task = kthread_create(run, kthread, "kgc/%d:%u", READ_ONCE(owner->pid), index);
	err = PTR_ERR_OR_ZERO(kthread->task);
	if (err)
		goto free;

	get_task_struct(kthread->task);
	kthread->follower.task = kthread->task;
	INIT_LIST_HEAD(&kthread->follower.link);
	err = READ_ONCE(join_cgroups) ? kgc_freezer_join(owner, &kthread->follower) : 0;
	if (err) {
		kgc_kthread_join(kthread);
		return ERR_PTR(err);
	}
	wake_up_process(kthread->task);
	return kthread;

free:
	kfree(kthread);
uncharge:
	kgc_quota_uncharge(owner->quota, KGC_RESOURCE_WORKERS, 1);
	return ERR_PTR(err);
}

void kgc_kthread_interrupt(struct kgc_kthread *kthread)
{
	kgc_freezer_release(kthread->owner);
	send_sig(SIGKILL, kthread->task, 1);
}

void kgc_kthread_pause(void)
{
	struct kgc_owner *owner = kgc_kthread_current_owner();
	struct kgc_kthread *kthread;
	bool outside;
	u64 ran;

	if (!owner)
		return;
	kgc_freezer_pause(owner);
	kthread = kthread_data(current);
	ran = READ_ONCE(current->se.sum_exec_runtime) - kthread->charged_ns;
	if (ran < CHARGE_NS)
		return;
	kthread->charged_ns += ran;
	outside = READ_ONCE(kthread->follower.outside);
	if (outside || !KGC_CPU_MAX_THROTTLES_KTHREADS)
		kgc_bandwidth_charge(owner, ran, outside);
}

void kgc_kthread_join(struct kgc_kthread *kthread)
{
	/* One that is stopped before it has run at all does not leave by itself. */
	kgc_freezer_leave(kthread->owner, &kthread->follower);
	kthread_stop(kthread->task);
	/* It populates the owner's cgroups until the end of its exit, of which nothing tells. */
	while (READ_ONCE(kthread->task->__state) != TASK_DEAD)
		usleep_range(EXIT_POLL_US, 2 * EXIT_POLL_US);
	put_task_struct(kthread->task);
	kgc_quota_uncharge(kthread->owner->quota, KGC_RESOURCE_WORKERS, 1);
	kfree(kthread);
}

void kgc_kthread_avoid(struct kgc_kthread *kthread, const struct cpumask *busy)
{
	allow_owners_cpus(kthread);
	if (!cpumask_test_cpu(raw_smp_processor_id(), busy) ||
	    time_in_range_open(jiffies, kthread->stay_until - STAY_JIFFIES, kthread->stay_until))
		return;
	cpumask_andnot(&kthread->destination, &kthread->owner->cpus, busy);
	if (cpumask_intersects(&kthread->destination, cpu_active_mask))
		go_to_destination(kthread);
}

void kgc_kthread_visit(unsigned int cpu)
{
	struct kgc_kthread *kthread = kthread_data(current);

	cpumask_copy(&kthread->destination, cpumask_of(cpu));
	go_to_destination(kthread);
}
