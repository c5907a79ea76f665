/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Kernel threads that work for a heap's owner, at its expense and on its CPUs.
 * They do not preempt anything when they wake.
 */
#ifndef KGC_OS_KTHREAD_H
#define KGC_OS_KTHREAD_H

#include <linux/cpumask.h>

struct kgc_owner;
struct kgc_kthread;

/*
 * Runs @fn in a new thread. The caller is one of the owner's threads or another
 * of its kthreads. Fails with -EDQUOT, or with the reason why no thread could be
 * created or put in the caller's cgroups.
 */
struct kgc_kthread *kgc_kthread_start(struct kgc_owner *owner, unsigned int index,
				      void (*fn)(void *arg), void *arg);

/* Ends the kthread's killable and interruptible waits, now and from now on. */
void kgc_kthread_interrupt(struct kgc_kthread *kthread);

/*
 * A kthread calls this between pieces of work, with no lock that the owner's exit needs. It waits
 * here while the owner is frozen or over its CPU quota, until any kthread is interrupted.
 */
void kgc_kthread_pause(void);

/* Waits for @fn to return and the thread to exit, and frees the kthread. */
void kgc_kthread_join(struct kgc_kthread *kthread);

/*
 * These two move the calling kthread, but leave it free to run on any of the owner's CPUs.
 * If it does not soon get the CPU that it was sent to, it is brought back.
 *
 * The first takes it off the CPUs in @busy, if the owner has any others.
 */
void kgc_kthread_avoid(struct kgc_kthread *kthread, const struct cpumask *busy);
void kgc_kthread_visit(unsigned int cpu);

#endif /* KGC_OS_KTHREAD_H */
