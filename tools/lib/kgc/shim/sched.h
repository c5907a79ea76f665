/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Time, CPUs and the calling thread.
 */
#ifndef KGC_SHIM_SCHED_H
#define KGC_SHIM_SCHED_H

#include "bitops.h"
#include "lock.h"

#define MSEC_PER_SEC	1000L
#define USEC_PER_MSEC	1000L
#define USEC_PER_SEC	1000000L
#define NSEC_PER_USEC	1000L
#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L
#define KTIME_MAX	S64_MAX

u64 ktime_get_ns(void);

#define ns_to_ktime(ns)	((ktime_t)(ns))
#define ms_to_ktime(ms)	((ktime_t)(ms) * NSEC_PER_MSEC)

/* As in Debian's kernels. */
#define HZ			250
#define TICK_NSEC		(NSEC_PER_SEC / HZ)
#define MAX_SCHEDULE_TIMEOUT	LONG_MAX
#define jiffies			((unsigned long)(ktime_get_ns() / TICK_NSEC))
#define nsecs_to_jiffies(ns)	((unsigned long)((ns) / TICK_NSEC))
#define msecs_to_jiffies(ms)	((unsigned long)DIV_ROUND_UP(ms_to_ktime(ms), TICK_NSEC))
#define time_after(a, b)	((long)((b) - (a)) < 0)
#define time_after_eq(a, b)	(!time_after(b, a))
#define time_before(a, b)	time_after(b, a)

/**
 * struct task_struct - how kgc_kthread_interrupt() reaches a thread
 * @killed: Its killable and interruptible waits end at once.
 * @lock: Keeps @waits_on from being freed.
 * @waits_on: The queue of such a wait, or NULL.
 */
struct task_struct {
	bool killed;
	spinlock_t lock;	/* see above */
	struct wait_queue_head *waits_on;
};

extern SHIM_THREAD struct task_struct *shim_kthread_task;

/* NULL in the program's threads: a fatal signal ends the whole process. */
#define current	shim_kthread_task

static inline bool fatal_signal_pending(struct task_struct *task)
{
	return task && READ_ONCE(task->killed);
}

#define signal_pending	fatal_signal_pending
#define might_sleep()	((void)0)
#ifdef __x86_64__
#define cpu_relax()	__asm__ __volatile__("pause" : : : "memory")
#else
#define cpu_relax()	__asm__ __volatile__("yield" : : : "memory")
#endif

/* Threads are preempted anyway. */
static inline int cond_resched(void)
{
	barrier();
	return 0;
}

void yield(void);
void usleep_range(unsigned long min_us, unsigned long max_us);

#define NR_CPUS		1024
#define nr_cpu_ids	NR_CPUS

struct cpumask {
	DECLARE_BITMAP(bits, NR_CPUS);
};

typedef struct cpumask cpumask_t;
typedef struct cpumask cpumask_var_t[1];

int raw_smp_processor_id(void);

#define cpumask_clear(mask)		bitmap_zero((mask)->bits, NR_CPUS)
#define cpumask_copy(to, from)		bitmap_copy((to)->bits, (from)->bits, NR_CPUS)
#define cpumask_empty(mask)		bitmap_empty((mask)->bits, NR_CPUS)
#define cpumask_weight(mask)		bitmap_weight((mask)->bits, NR_CPUS)
#define cpumask_equal(a, b)		bitmap_equal((a)->bits, (b)->bits, NR_CPUS)
#define cpumask_andnot(to, a, b)	bitmap_andnot((to)->bits, (a)->bits, (b)->bits, NR_CPUS)
#define cpumask_set_cpu(cpu, mask)	set_bit(cpu, (mask)->bits)
#define __cpumask_set_cpu(cpu, mask)	__set_bit(cpu, (mask)->bits)
#define cpumask_clear_cpu(cpu, mask)	clear_bit(cpu, (mask)->bits)
#define cpumask_test_cpu(cpu, mask)	test_bit(cpu, (mask)->bits)
#define zalloc_cpumask_var(var, flags)	({ cpumask_clear(*(var)); true; })
#define free_cpumask_var(var)		((void)(var))

#endif /* KGC_SHIM_SCHED_H */
