// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "os/syscall.h"
#include "os/thread.h"

/* A few microseconds: about what it costs to sleep and be woken. */
#define SPINS			100

/* kgc_kthread_interrupt() does not know which lock a kthread waits for. */
#define KILLABLE_POLL_NS	(10 * NSEC_PER_MSEC)

/* The rest of a semaphore's state counts its readers. */
#define RWSEM_WRITER		(1U << 31)
#define RWSEM_WRITER_WAITS	(1U << 30)
#define RWSEM_SLEEPERS		(1U << 29)
#define RWSEM_HOLDERS		(~(RWSEM_WRITER_WAITS | RWSEM_SLEEPERS))

static int sleep_on_lock(u32 *state, u32 seen, bool killable)
{
	if (killable && fatal_signal_pending(current))
		return -EINTR;
	/* A thread of the program must not poll, since that would end its rest. */
	native_sleep(state, seen, killable && current ? KILLABLE_POLL_NS : KTIME_MAX);
	return 0;
}

int shim_lock_slowly(struct mutex *lock, bool killable)
{
	for (int i = 0; i < SPINS; i++) {
		cpu_relax();
		if (!mutex_is_locked(lock) && mutex_trylock(lock))
			return 0;
	}
	while (__atomic_exchange_n(&lock->state, SHIM_CONTENDED, __ATOMIC_ACQUIRE)) {
		if (sleep_on_lock(&lock->state, SHIM_CONTENDED, killable))
			return -EINTR;
	}
	return 0;
}

void shim_unlock_slowly(struct mutex *lock)
{
	sys_futex_wake(&lock->state, 1);
}

static bool rwsem_is_shut(u32 state, bool write)
{
	return state & (write ? RWSEM_HOLDERS : RWSEM_WRITER | RWSEM_WRITER_WAITS);
}

static bool rwsem_try(struct rw_semaphore *sem, bool write)
{
	u32 state = READ_ONCE(sem->state);

	while (!rwsem_is_shut(state, write)) {
		if (try_cmpxchg_acquire(&sem->state, &state, state + (write ? RWSEM_WRITER : 1)))
			return true;
	}
	return false;
}

static int rwsem_take(struct rw_semaphore *sem, bool write, bool killable)
{
	u32 flags = RWSEM_SLEEPERS | (write ? RWSEM_WRITER_WAITS : 0);

	for (int i = 0; !rwsem_try(sem, write); i++) {
		u32 state = READ_ONCE(sem->state);

		if (i < SPINS || !rwsem_is_shut(state, write))
			cpu_relax();
		else if (try_cmpxchg_relaxed(&sem->state, &state, state | flags) &&
			 sleep_on_lock(&sem->state, state | flags, killable))
			return -EINTR;
	}
	return 0;
}

/* The last holder clears the flags and wakes all; those that lose set them again. */
static void rwsem_drop(struct rw_semaphore *sem, u32 share)
{
	u32 state = READ_ONCE(sem->state), next;

	do {
		next = (state - share) & RWSEM_HOLDERS ? state - share : 0;
	} while (!try_cmpxchg_release(&sem->state, &state, next));
	if (!next && (state & RWSEM_SLEEPERS))
		sys_futex_wake(&sem->state, INT_MAX);
}

void down_read(struct rw_semaphore *sem)
{
	rwsem_take(sem, false, false);
}

int down_read_killable(struct rw_semaphore *sem)
{
	return rwsem_take(sem, false, true);
}

bool down_read_trylock(struct rw_semaphore *sem)
{
	return rwsem_try(sem, false);
}

void up_read(struct rw_semaphore *sem)
{
	rwsem_drop(sem, 1);
}

void down_write(struct rw_semaphore *sem)
{
	rwsem_take(sem, true, false);
}

int down_write_killable(struct rw_semaphore *sem)
{
	return rwsem_take(sem, true, true);
}

bool down_write_trylock(struct rw_semaphore *sem)
{
	return rwsem_try(sem, true);
}

void up_write(struct rw_semaphore *sem)
{
	rwsem_drop(sem, RWSEM_WRITER);
}
