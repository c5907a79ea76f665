// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "os/syscall.h"
#include "os/thread.h"

/* A full barrier, which pairs with the fence in wake_up_all(). */
static void take_ticket(struct shim_wait *wait)
{
	wait->ticket = SHIM_RMW(or_fetch, &wait->queue->ticket, 1, __ATOMIC_SEQ_CST);
}

void wake_up_all(wait_queue_head_t *queue)
{
	u32 ticket;

	shim_store_load_fence();
	ticket = READ_ONCE(queue->ticket);
	if ((ticket & 1) && try_cmpxchg(&queue->ticket, &ticket, ticket + 1) &&
	    atomic_read(&queue->waiters))
		sys_futex_wake(&queue->ticket, INT_MAX);
}

static void set_waits_on(const struct shim_wait *wait, wait_queue_head_t *queue)
{
	if (!wait->killable || !current)
		return;
	spin_lock(&current->lock);
	current->waits_on = queue;
	spin_unlock(&current->lock);
}

void shim_kill(struct task_struct *task)
{
	spin_lock(&task->lock);
	WRITE_ONCE(task->killed, true);
	if (task->waits_on)
		wake_up_all(task->waits_on);
	spin_unlock(&task->lock);
}

void shim_wait_begin(struct shim_wait *wait, wait_queue_head_t *queue, bool killable, s64 ns)
{
	*wait = (struct shim_wait){ .queue = queue, .killable = killable, .left = ns };
	if (ns == KTIME_MAX || check_add_overflow(ktime_get_ns(), ns, &wait->deadline))
		wait->left = KTIME_MAX;
	set_waits_on(wait, queue);
	atomic_inc(&queue->waiters);
	take_ticket(wait);
}

/* After a timeout it returns 0 once more, so that the condition has the last word. */
int shim_wait_sleep(struct shim_wait *wait)
{
	if (wait->killable && fatal_signal_pending(current))
		return -ERESTARTSYS;
	if (wait->left <= 0)
		return -ETIME;
	native_sleep(&wait->queue->ticket, wait->ticket, wait->left);
	if (wait->left != KTIME_MAX)
		wait->left = wait->deadline - ktime_get_ns();
	take_ticket(wait);
	return 0;
}

void shim_wait_end(struct shim_wait *wait)
{
	atomic_dec(&wait->queue->waiters);
	set_waits_on(wait, NULL);
}
