/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kernel threads that work for a heap's owner, at its expense and on its CPUs.
 * They do not preempt anything when they wake.
 */
#ifndef KGC_OS_RUNNER_H
#define KGC_OS_RUNNER_H

#include <linux/cpumask.h>

struct kgc_owner;
struct kgc_runner;

/*
 * Runs @fn in a new thread. The caller is one of the owner's threads or another
 * of its runners. Fails with -EDQUOT or -ENOMEM.
 */
struct kgc_runner *kgc_runner_start(struct kgc_owner *owner, unsigned int index,
				    void (*fn)(void *arg), void *arg);

/* Ends the runner's killable and interruptible waits, now and from now on. */
void kgc_runner_interrupt(struct kgc_runner *runner);

/* Waits for @fn to return, and frees the runner. */
void kgc_runner_join(struct kgc_runner *runner);

/* Keeps the calling runner off the CPUs in @busy, if the owner has any others. */
void kgc_runner_avoid(struct kgc_runner *runner, const struct cpumask *busy);

#endif /* KGC_OS_RUNNER_H */
