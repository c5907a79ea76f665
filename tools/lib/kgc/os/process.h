/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What libkgc's api/, dev/ and os/ know of each other.
 */
#ifndef KGC_NATIVE_PROCESS_H
#define KGC_NATIVE_PROCESS_H

#include <sched.h>

#include "os/cgroup.h"

/**
 * struct kgc_owner - this process
 * @cpus: Those of the thread that created the heap.
 * @nr_cpus: How many of them its cgroups' quotas can keep busy.
 * @credit: What may be committed before the cgroup is looked at again.
 * @last_limit: The cgroup's limit, when it could last be read.
 * @unlimited_until: Until this time it is taken to have none.
 * @cgroup: The memory cgroup in which it created the heap.
 */
struct kgc_owner {
	cpu_set_t cpus;
	unsigned int nr_cpus;
	atomic_long_t credit;
	size_t last_limit;
	u64 unlimited_until;
	struct native_cgroup cgroup;
};

/* Whether the cgroup has room for @bytes more. A fault beyond its limit would kill. */
bool native_owner_admit(struct kgc_owner *owner, size_t bytes);

bool native_device_has_heap(void);

/* native_catch_signal(), for a program whose handlers may be anything. */
int native_device_take_signal(int number);

/* The process's one reservation, or NULL. */
void *native_memory_base(void);

/* Whether the next heap's holes raise SIGBUS, which costs more than SIGSEGV. */
void native_memory_set_stress(bool stress);

/* These run in a forked child, and the second also when the library is loaded. */
void native_memory_forget(void);
void native_runners_reset(void);

#endif /* KGC_NATIVE_PROCESS_H */
