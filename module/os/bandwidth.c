// SPDX-License-Identifier: GPL-2.0
/*
 * cpu.max, where the scheduler throttles a task only on its way to user space. It still counts
 * a kernel thread's time against the quota, so the program gives way to its collector. What is
 * left to do here is to keep the collector itself within the quota. On any kernel that is so
 * while a freeze has it outside the cgroup.
 */
#include <linux/cgroup.h>
#include <linux/hrtimer.h>
#include <linux/math64.h>

#include "os/process.h"

/* The quota of this long may be saved up. It is the scheduler's default period. */
#define SAVED_NS	(100 * NSEC_PER_MSEC)

/* What a cgroup may use in each period. A negative quota is none. */
struct bandwidth {
	s64 quota_us;
	u64 period_us;
};

#ifdef CONFIG_CFS_BANDWIDTH
/* The scheduler's structs are its own, but these two readers serve either hierarchy. */
static struct bandwidth read_bandwidth(struct cgroup_subsys_state *css)
{
	struct bandwidth bandwidth = { .quota_us = -1 };
	struct cftype *file;

	for (file = css->ss->legacy_cftypes; file && file->name[0]; file++) {
		if (!strcmp(file->name, "cfs_quota_us") && file->read_s64)
			bandwidth.quota_us = file->read_s64(css, file);
		if (!strcmp(file->name, "cfs_period_us") && file->read_u64)
			bandwidth.period_us = file->read_u64(css, file);
	}
	return bandwidth;
}

/* How long the tightest of @task's cgroups takes to earn a millisecond, or 0 without any. */
static u64 price_for(struct task_struct *task)
{
	struct cgroup_subsys_state *css;
	u64 price = 0;

	rcu_read_lock();
	for (css = task_css(task, cpu_cgrp_id); css->parent; css = css->parent) {
		struct bandwidth bandwidth = read_bandwidth(css);

		if (bandwidth.quota_us > 0)
			price = max(price, div64_u64(NSEC_PER_MSEC * bandwidth.period_us,
						     bandwidth.quota_us));
	}
	rcu_read_unlock();
	return price;
}
#else
static u64 price_for(struct task_struct *task)
{
	return 0;
}
#endif

void kgc_bandwidth_remember(struct kgc_owner *owner, struct task_struct *task)
{
	WRITE_ONCE(owner->price_ns, price_for(task));
}

void kgc_bandwidth_charge(struct kgc_owner *owner, u64 ns, bool outside)
{
	u64 price = outside ? READ_ONCE(owner->price_ns) : price_for(current);
	u64 cost = mul_u64_u64_div_u64(ns, price, NSEC_PER_MSEC);
	s64 now = ktime_get_ns(), old, earned;

	if (!cost)
		return;
	old = atomic64_read(&owner->earned_at_ns);
	do {
		earned = max_t(s64, old, now - SAVED_NS) + cost;
	} while (!atomic64_try_cmpxchg(&owner->earned_at_ns, &old, earned));
	if (earned > now)
		wait_event_interruptible_hrtimeout(owner->freezer.thaw,
						   READ_ONCE(owner->freezer.released),
						   ns_to_ktime(earned - now));
}
