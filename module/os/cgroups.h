/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a cgroup does to a process's own threads and not to kernel threads: freezing them, and
 * on later kernels holding them to cpu.max.
 */
#ifndef KGC_OS_CGROUPS_H
#define KGC_OS_CGROUPS_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

/**
 * struct kgc_freezer - how one owner's kthreads follow it into a freeze and out of it
 * @link: In the list of all, which is swept whenever a cgroup changes.
 * @follow: Looks at the owner's cgroups, and moves the kthreads.
 * @lock: Guards @followers, and where they are.
 * @followers: The kthreads that have joined the owner's cgroups.
 * @has_strays: Some of them may be outside.
 * @freezing: Every thread of the owner is in a cgroup that is frozen or on its way.
 * @released: The heap is ending, so nobody pauses any more.
 * @thaw: For changes of the last two.
 */
struct kgc_freezer {
	struct list_head link;
	struct work_struct follow;
	struct mutex lock;	/* see above */
	struct list_head followers;
	bool has_strays;
	bool freezing;
	bool released;
	wait_queue_head_t thaw;
};

struct kgc_follower {
	struct list_head link;
	struct task_struct *task;
	bool outside;		/* in the root cgroup, because of a freeze */
};

struct kgc_owner;

int kgc_freezers_init(void);
void kgc_freezers_exit(void);

void kgc_freezer_init(struct kgc_owner *owner);
void kgc_freezer_destroy(struct kgc_owner *owner);

/* Puts @follower->task in the caller's cgroups. A follower must leave before its task exits. */
int kgc_freezer_join(struct kgc_owner *owner, struct kgc_follower *follower);
void kgc_freezer_leave(struct kgc_owner *owner, struct kgc_follower *follower);

/* For a thread of the owner's. Brings the followers that are outside into its cgroups. */
void kgc_freezer_recall(struct kgc_owner *owner);

/* Waits while the owner is frozen, until kgc_freezer_release(). */
void kgc_freezer_pause(struct kgc_owner *owner);
void kgc_freezer_release(struct kgc_owner *owner);

/* Notes the cpu.max that @task is under, before it steps outside. */
void kgc_bandwidth_remember(struct kgc_owner *owner, struct task_struct *task);

/* Sleeps if the owner's kthreads, of which the caller ran for @ns, have outrun their cpu.max. */
void kgc_bandwidth_charge(struct kgc_owner *owner, u64 ns, bool outside);

#endif /* KGC_OS_CGROUPS_H */
