/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Wait queues. A waiter takes a ticket, tests its condition, and sleeps unless
 * a wake-up has made the ticket stale.
 */
#ifndef KGC_SHIM_WAIT_H
#define KGC_SHIM_WAIT_H

#include "sched.h"

/**
 * struct wait_queue_head - a futex
 * @ticket: Odd if a ticket was taken since the last wake-up.
 * @waiters: Threads inside a wait.
 */
typedef struct wait_queue_head {
	u32 ticket;
	atomic_t waiters;
} wait_queue_head_t;

#define init_waitqueue_head(queue)	((void)(*(queue) = (wait_queue_head_t){}))
#define waitqueue_active(queue)		(atomic_read(&(queue)->waiters) != 0)

static inline bool wq_has_sleeper(wait_queue_head_t *queue)
{
	shim_store_load_fence();
	return waitqueue_active(queue);
}

void wake_up_all(wait_queue_head_t *queue);
#define wake_up	wake_up_all

struct shim_wait {
	wait_queue_head_t *queue;
	bool killable;
	u32 ticket;
	s64 deadline;
	s64 left;
};

void shim_wait_begin(struct shim_wait *wait, wait_queue_head_t *queue, bool killable, s64 ns);
int shim_wait_sleep(struct shim_wait *wait);
void shim_wait_end(struct shim_wait *wait);

/* Yields the nanoseconds left, at least 1, or else -ETIME or -ERESTARTSYS. */
#define SHIM_WAIT(queue, condition, killable, ns) ({				\
	s64 result__ = (ns);							\
										\
	if (!(condition)) {							\
		struct shim_wait wait__;					\
		int err__ = 0;							\
										\
		shim_wait_begin(&wait__, &(queue), killable, result__);		\
		while (!(condition) && !(err__ = shim_wait_sleep(&wait__)))	\
			;							\
		shim_wait_end(&wait__);						\
		result__ = err__ ?: max(wait__.left, 1LL);			\
	} else if (result__ < 1) {						\
		result__ = 1;							\
	}									\
	result__;								\
})

static inline int shim_wait_status(s64 result)
{
	return min(result, 0LL);
}

static inline s64 shim_wait_ns(long ticks)
{
	return ticks < KTIME_MAX / TICK_NSEC ? ticks * TICK_NSEC : KTIME_MAX;
}

static inline long shim_wait_ticks(s64 result)
{
	if (result < 0)
		return result == -ETIME ? 0 : result;
	return max(result / TICK_NSEC, 1LL);
}

#define wait_event(queue, condition)	((void)SHIM_WAIT(queue, condition, false, KTIME_MAX))
#define wait_event_timeout(queue, condition, ticks) \
	shim_wait_ticks(SHIM_WAIT(queue, condition, false, shim_wait_ns(ticks)))
#define wait_event_killable_timeout(queue, condition, ticks) \
	shim_wait_ticks(SHIM_WAIT(queue, condition, true, shim_wait_ns(ticks)))
#define wait_event_interruptible_hrtimeout(queue, condition, ns) \
	shim_wait_status(SHIM_WAIT(queue, condition, true, ns))
#define wait_event_killable(queue, condition) \
	wait_event_interruptible_hrtimeout(queue, condition, KTIME_MAX)
#define wait_event_idle				wait_event
#define wait_event_interruptible		wait_event_killable
#define wait_event_interruptible_timeout	wait_event_killable_timeout

/* Ends the killable waits of @task, now and from now on. */
void shim_kill(struct task_struct *task);

#endif /* KGC_SHIM_WAIT_H */
