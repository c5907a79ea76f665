// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel threads do not freeze, and a cgroup that has one never reports itself frozen. So a
 * heap's kthreads step out of a cgroup when it begins to freeze, pause once their owner has
 * stopped, and go on at the thaw. Only its tracepoints tell a module of either. The owner's next
 * call brings them back.
 */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/tracepoint.h>
#include <linux/umh.h>

#include "os/compat.h"
#include "os/process.h"

static DEFINE_MUTEX(freezers_lock);
static LIST_HEAD(freezers);

#ifdef CONFIG_CGROUPS
static bool is_freezing(struct task_struct *task)
{
	bool freezing;

	rcu_read_lock();
	freezing = test_bit(CGRP_FREEZE, &task_dfl_cgroup(task)->flags);
	rcu_read_unlock();
	return freezing;
}

static bool runs(struct task_struct *task)
{
	return !cgroup_task_frozen(task);
}

static bool share_cgroups(struct task_struct *one, struct task_struct *other)
{
	return rcu_access_pointer(one->cgroups) == rcu_access_pointer(other->cgroups);
}
#else
static bool is_freezing(struct task_struct *task) { return false; }
static bool runs(struct task_struct *task) { return true; }
static bool share_cgroups(struct task_struct *one, struct task_struct *other) { return true; }
#endif

static int move(struct task_struct *task, struct task_struct *beside)
{
	const struct cred *kernel, *own;
	int err;

	/* Moving a task takes a grace period. */
	if (share_cgroups(task, beside))
		return 0;
	/* A cpuset admits a task only if the caller may schedule it, which a user may not. */
	kernel = get_task_cred(task);
	own = override_creds(kernel);
	err = cgroup_attach_task_all(beside, task);
	revert_creds(own);
	put_cred(kernel);
	return err;
}

static bool lives(struct task_struct *thread, void *unused)
{
	return !(READ_ONCE(thread->flags) & PF_EXITING);
}

static bool may_run(struct task_struct *thread, void *unused)
{
	return lives(thread, NULL) && !is_freezing(thread);
}

static bool still_runs(struct task_struct *thread, void *unused)
{
	return lives(thread, NULL) && runs(thread);
}

static void step_out(struct kgc_follower *follower)
{
	if (!move(follower->task, &init_task))
		WRITE_ONCE(follower->outside, true);
}

/* Runs in a new task that is no kernel thread. The error keeps it from executing anything. */
static int stand_in(struct subprocess_info *info, struct cred *new)
{
	struct kgc_follower *follower = info->data;

	move(current, follower->task);
	step_out(follower);
	return -ECANCELED;
}

/*
 * A cgroup counts its frozen tasks again when a task leaves it, unless that is a kernel thread.
 * So an ordinary task takes the follower's place, and exits.
 */
static void leave_freezing_cgroup(struct kgc_follower *follower)
{
	struct subprocess_info *info;

	info = call_usermodehelper_setup("/", NULL, NULL, GFP_KERNEL, stand_in, NULL, follower);
	if (info)
		call_usermodehelper_exec(info, UMH_WAIT_PROC);
	step_out(follower);
}

static void follow(struct work_struct *work)
{
	struct kgc_owner *owner = container_of(work, struct kgc_owner, freezer.follow);
	struct kgc_freezer *freezer = &owner->freezer;
	struct kgc_follower *follower;

	mutex_lock(&freezer->lock);
	WRITE_ONCE(freezer->freezing,
		   !kgc_owner_search(owner, may_run, NULL) && kgc_owner_search(owner, lives, NULL));
	list_for_each_entry(follower, &freezer->followers, link) {
		if (!is_freezing(follower->task))
			continue;
		kgc_bandwidth_remember(owner, follower->task);
		leave_freezing_cgroup(follower);
		WRITE_ONCE(freezer->has_strays, true);
	}
	mutex_unlock(&freezer->lock);
	if (!READ_ONCE(freezer->freezing))
		wake_up_all(&freezer->thaw);
}

/* Any task but the caller might exit, and its cgroup be removed, on the way there. */
void kgc_freezer_recall(struct kgc_owner *owner)
{
	struct kgc_freezer *freezer = &owner->freezer;
	struct kgc_follower *follower;

	if (likely(!READ_ONCE(freezer->has_strays)) || mutex_lock_killable(&freezer->lock))
		return;
	if (!is_freezing(current)) {
		list_for_each_entry(follower, &freezer->followers, link)
			if (follower->outside && !move(follower->task, current))
				WRITE_ONCE(follower->outside, false);
		WRITE_ONCE(freezer->has_strays, false);
	}
	mutex_unlock(&freezer->lock);
}

void kgc_freezer_init(struct kgc_owner *owner)
{
	struct kgc_freezer *freezer = &owner->freezer;

	INIT_WORK(&freezer->follow, follow);
	mutex_init(&freezer->lock);
	INIT_LIST_HEAD(&freezer->followers);
	init_waitqueue_head(&freezer->thaw);
	mutex_lock(&freezers_lock);
	list_add(&freezer->link, &freezers);
	mutex_unlock(&freezers_lock);
}

void kgc_freezer_destroy(struct kgc_owner *owner)
{
	mutex_lock(&freezers_lock);
	list_del(&owner->freezer.link);
	mutex_unlock(&freezers_lock);
	cancel_work_sync(&owner->freezer.follow);
}

int kgc_freezer_join(struct kgc_owner *owner, struct kgc_follower *follower)
{
	struct kgc_freezer *freezer = &owner->freezer;
	struct kgc_follower *other;
	int err = mutex_lock_killable(&freezer->lock);

	if (err)
		return err;
	list_for_each_entry(other, &freezer->followers, link)
		if (other->task == current)
			follower->outside = other->outside;
	err = move(follower->task, current);
	if (!err)
		list_add(&follower->link, &freezer->followers);
	mutex_unlock(&freezer->lock);
	/* The freeze may have been seen to before it came. */
	if (!err && is_freezing(follower->task))
		queue_work(kgc_unbound_queue, &freezer->follow);
	return err;
}

void kgc_freezer_leave(struct kgc_owner *owner, struct kgc_follower *follower)
{
	mutex_lock(&owner->freezer.lock);
	list_del_init(&follower->link);
	mutex_unlock(&owner->freezer.lock);
}

void kgc_freezer_pause(struct kgc_owner *owner)
{
	struct kgc_freezer *freezer = &owner->freezer;

	/* A thread that has not stopped yet may be waiting for the collector. */
	if (READ_ONCE(freezer->freezing) && !kgc_owner_search(owner, still_runs, NULL))
		wait_event_interruptible(freezer->thaw, !READ_ONCE(freezer->freezing) ||
					 READ_ONCE(freezer->released));
}

void kgc_freezer_release(struct kgc_owner *owner)
{
	WRITE_ONCE(owner->freezer.released, true);
	wake_up_all(&owner->freezer.thaw);
}

static void sweep(struct work_struct *work)
{
	struct kgc_freezer *freezer;

	mutex_lock(&freezers_lock);
	list_for_each_entry(freezer, &freezers, link) {
		queue_work(kgc_unbound_queue, &freezer->follow);
		cond_resched();
	}
	mutex_unlock(&freezers_lock);
}

static DECLARE_WORK(sweep_work, sweep);

#if defined(CONFIG_CGROUPS) && defined(CONFIG_TRACEPOINTS)
static void on_freeze_or_thaw(void *unused, struct cgroup *cgroup, const char *path)
{
	queue_work(kgc_unbound_queue, &sweep_work);
}

/* A process also freezes or thaws when it is moved. */
static void on_attach(void *unused, struct cgroup *cgroup, const char *path,
		      struct task_struct *task, bool threadgroup)
{
	if (!(task->flags & PF_KTHREAD))
		queue_work(kgc_unbound_queue, &sweep_work);
}

static struct probe {
	const char *name;
	void *fn;
	struct tracepoint *registered;
} probes[] = {
	{ "cgroup_freeze", on_freeze_or_thaw },
	{ "cgroup_unfreeze", on_freeze_or_thaw },
	{ "cgroup_attach_task", on_attach },
};

static void register_probe(struct tracepoint *tracepoint, void *result)
{
	struct probe *probe;
	int *err = result;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes) && !*err; probe++) {
		if (strcmp(tracepoint->name, probe->name))
			continue;
		*err = tracepoint_probe_register(tracepoint, probe->fn, NULL);
		if (!*err)
			probe->registered = tracepoint;
	}
}

static int register_probes(void)
{
	int err = 0;

	for_each_kernel_tracepoint(register_probe, &err);
	return err;
}

static void unregister_probes(void)
{
	struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++)
		if (probe->registered)
			tracepoint_probe_unregister(probe->registered, probe->fn, NULL);
	tracepoint_synchronize_unregister();
}
#else
#define register_probes()	0
#define unregister_probes()
#endif

int kgc_freezers_init(void)
{
	int err = register_probes();

	if (err)
		kgc_freezers_exit();
	return err;
}

void kgc_freezers_exit(void)
{
	unregister_probes();
	cancel_work_sync(&sweep_work);
}
