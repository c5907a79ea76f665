// SPDX-License-Identifier: GPL-2.0
#include <linux/cgroup.h>
#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/moduleparam.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <uapi/linux/sched/types.h>

#include "os/pressure.h"
#include "os/process.h"
#include "os/quota.h"
#include "os/runner.h"

/* Kernel threads do not freeze, so a cgroup that has one never reports itself frozen. */
static bool join_cgroups = true;
module_param(join_cgroups, bool, 0644);
MODULE_PARM_DESC(join_cgroups, "Run collector threads in their owner's cgroups (default Y)");

struct kgc_runner {
	struct kgc_owner *owner;
	struct task_struct *task;
	void (*fn)(void *arg);
	void *arg;
	int nice;
	struct cpumask cpus;	/* scratch space */
};

static int run(void *arg)
{
	struct kgc_runner *runner = arg;
	struct sched_attr attr = { .sched_policy = SCHED_BATCH, .sched_nice = runner->nice };
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(runner->owner->mm);
	struct mem_cgroup *previous = set_active_memcg(memcg);

	allow_kernel_signal(SIGKILL);
	sched_setattr_nocheck(current, &attr);
	kgc_runner_avoid(runner, cpu_none_mask);

	runner->fn(runner->arg);

	set_active_memcg(previous);
	mem_cgroup_put(memcg);
	return 0;
}

struct kgc_owner *kgc_runner_current_owner(void)
{
	if (!(current->flags & PF_KTHREAD) || kthread_func(current) != run)
		return NULL;
	return ((struct kgc_runner *)kthread_data(current))->owner;
}

static int join_callers_cgroups(struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	/* Moving a task takes a grace period. */
	if (rcu_access_pointer(task->cgroups) != rcu_access_pointer(current->cgroups))
		return cgroup_attach_task_all(current, task);
#endif
	return 0;
}

struct kgc_runner *kgc_runner_start(struct kgc_owner *owner, unsigned int index,
				    void (*fn)(void *arg), void *arg)
{
	struct kgc_runner *runner;

	if (!kgc_quota_charge(owner->quota, KGC_RESOURCE_WORKERS, 1))
		return ERR_PTR(-EDQUOT);
	runner = kzalloc(sizeof(*runner), KGC_GFP_QUIET);
	if (!runner)
		goto uncharge;
	runner->owner = owner;
	runner->fn = fn;
	runner->arg = arg;
	runner->nice = task_nice(current);
	runner->task = kthread_create(run, runner, "kgc/%d:%u", pid_nr(owner->tgid), index);
	if (IS_ERR(runner->task))
		goto free;

	get_task_struct(runner->task);
	if (READ_ONCE(join_cgroups) && join_callers_cgroups(runner->task)) {
		kgc_runner_join(runner);
		return ERR_PTR(-ENOMEM);
	}
	wake_up_process(runner->task);
	return runner;

free:
	kfree(runner);
uncharge:
	kgc_quota_uncharge(owner->quota, KGC_RESOURCE_WORKERS, 1);
	return ERR_PTR(-ENOMEM);
}

void kgc_runner_interrupt(struct kgc_runner *runner)
{
	send_sig(SIGKILL, runner->task, 1);
}

void kgc_runner_join(struct kgc_runner *runner)
{
	kthread_stop(runner->task);
	put_task_struct(runner->task);
	kgc_quota_uncharge(runner->owner->quota, KGC_RESOURCE_WORKERS, 1);
	kfree(runner);
}

void kgc_runner_avoid(struct kgc_runner *runner, const struct cpumask *busy)
{
	const struct cpumask *allowed = &runner->owner->cpus;

	cpumask_andnot(&runner->cpus, allowed, busy);
	if (!cpumask_intersects(&runner->cpus, cpu_active_mask))
		cpumask_copy(&runner->cpus, allowed);
	if (!cpumask_equal(&runner->cpus, &current->cpus_mask))
		set_cpus_allowed_ptr(current, &runner->cpus);
}
