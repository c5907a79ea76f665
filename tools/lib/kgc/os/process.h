/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the native os/ and dev/ know of each other.
 */
#ifndef KGC_NATIVE_PROCESS_H
#define KGC_NATIVE_PROCESS_H

#include <sched.h>

/* The CPUs of the thread that created the heap. */
struct kgc_owner {
	cpu_set_t cpus;
};

/* The process's one reservation, or NULL. */
void *native_memory_base(void);

/* Whether the next heap's holes raise SIGBUS, which costs more than SIGSEGV. */
void native_memory_set_stress(bool stress);

/* These run in a forked child. */
void native_memory_forget(void);
void native_runners_forget(void);

#endif /* KGC_NATIVE_PROCESS_H */
