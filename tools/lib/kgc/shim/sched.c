// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <time.h>

#include "os/syscall.h"
#include "os/thread.h"

SHIM_THREAD struct task_struct *shim_kthread_task;

#ifdef KGC_TSAN
char shim_fences;
#endif

u64 ktime_get_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void yield(void)
{
	native_sleep(NULL, 0, 0);
}

void usleep_range(unsigned long min_us, unsigned long max_us)
{
	s64 left = min_us * NSEC_PER_USEC;
	u64 deadline = ktime_get_ns() + left;
	u32 never_woken = 0;

	for (; left > 0; left = deadline - ktime_get_ns())
		native_sleep(&never_woken, 0, left);
}

int raw_smp_processor_id(void)
{
	return (unsigned int)sched_getcpu() % nr_cpu_ids;
}

u64 get_random_u64(void)
{
	u64 value = 0;

	WARN_ON(sys(SYS_getrandom, &value, sizeof(value)) != sizeof(value));
	return value;
}
