// SPDX-License-Identifier: GPL-2.0
/*
 * cpu.max, where the scheduler throttles a task only on its way to user space. It still counts
 * a kernel thread's time against the quota, so the program gives way to its collector. What is
 * left to do here is to keep the collector itself within the quota.
 */
#include <linux/cgroup.h>
#include <linux/hrtimer.h>
#include <linux/math64.h>

#include "os/process.h"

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

/* How long the tightest of the caller's cgroups takes to earn @ns, and its period. */
static u64 time_to_earn(u64 ns, u64 *period_ns)
{
	struct cgroup_subsys_state *css;
	u64 longest = 0;

	rcu_read_lock();
	for (css = task_css(current, cpu_cgrp_id); css->parent; css = css->parent) {
		struct bandwidth bandwidth = read_bandwidth(css);
		u64 time = bandwidth.quota_us <= 0 ? 0 :
			   mul_u64_u64_div_u64(ns, bandwidth.period_us, bandwidth.quota_us);

		if (time > longest) {
			longest = time;
			*period_ns = bandwidth.period_us * NSEC_PER_USEC;
		}
	}
	rcu_read_unlock();
	return longest;
}
#else
static u64 time_to_earn(u64 ns, u64 *period_ns)
{
	return 0;
}
#endif

void kgc_bandwidth_charge(struct kgc_owner *owner, u64 ns)
{
	u64 period_ns = 0, cost = time_to_earn(ns, &period_ns);
	s64 now = ktime_get_ns(), old, earned;

	if (!cost)
		return;
	/* As in the scheduler, at most one period's quota is saved up. */
	old = atomic64_read(&owner->earned_at_ns);
	do {
		earned = max_t(s64, old, now - period_ns) + cost;
	} while (!atomic64_try_cmpxchg(&owner->earned_at_ns, &old, earned));
	if (earned > now)
		wait_event_interruptible_hrtimeout(owner->freezer.thaw,
						   READ_ONCE(owner->freezer.released),
						   ns_to_ktime(earned - now));
}
