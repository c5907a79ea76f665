/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The limits of this process's cgroups, of either version, as /sys/fs/cgroup shows them.
 * A limit whose files cannot be read is no limit.
 */
#ifndef KGC_NATIVE_CGROUP_H
#define KGC_NATIVE_CGROUP_H

#include <linux/limits.h>

/**
 * struct native_cgroup - where a controller's files are
 * @is_legacy: They are those of cgroup v1.
 * @root_length: How much of @path is the mount point.
 * @path: The directory of the process's own cgroup. A container may see only the root.
 */
struct native_cgroup {
	bool is_legacy;
	size_t root_length;
	char path[PATH_MAX];
};

/**
 * struct native_allowance - what a memory cgroup and those above it allow, or SIZE_MAX
 * @limit: The tightest limit, memory.high included.
 * @room: The least room below any such limit.
 * @hard_room: The least room below one at which the OOM killer acts.
 * @is_known: Some file could be read, even if it named no limit.
 */
struct native_allowance {
	size_t limit;
	size_t room;
	size_t hard_room;
	bool is_known;
};

void native_cgroup_find(struct native_cgroup *cgroup, const char *controller);
struct native_allowance native_cgroup_memory(const struct native_cgroup *cgroup);

/* How many CPUs' worth of time the quotas allow, rounded up, or UINT_MAX. */
unsigned int native_cgroup_cpus(const struct native_cgroup *cgroup);

#endif /* KGC_NATIVE_CGROUP_H */
