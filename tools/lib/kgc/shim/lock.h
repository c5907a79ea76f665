/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Locks spin briefly and then sleep on a futex. Spinlocks do so too, since here
 * their holder can be preempted.
 */
#ifndef KGC_SHIM_LOCK_H
#define KGC_SHIM_LOCK_H

#include "atomic.h"
#include "bug.h"

enum { SHIM_UNLOCKED, SHIM_LOCKED, SHIM_CONTENDED };

struct mutex {
	u32 state;
};

int shim_lock_slowly(struct mutex *lock, bool killable);
void shim_unlock_slowly(struct mutex *lock);

static inline bool mutex_trylock(struct mutex *lock)
{
	return cmpxchg_acquire(&lock->state, SHIM_UNLOCKED, SHIM_LOCKED) == SHIM_UNLOCKED;
}

static inline void mutex_lock(struct mutex *lock)
{
	if (unlikely(!mutex_trylock(lock)))
		shim_lock_slowly(lock, false);
}

#define mutex_lock_interruptible	mutex_lock_killable

static inline int mutex_lock_killable(struct mutex *lock)
{
	return likely(mutex_trylock(lock)) ? 0 : shim_lock_slowly(lock, true);
}

static inline void mutex_unlock(struct mutex *lock)
{
	if (unlikely(__atomic_exchange_n(&lock->state, SHIM_UNLOCKED, __ATOMIC_RELEASE) !=
		     SHIM_LOCKED))
		shim_unlock_slowly(lock);
}

#define DEFINE_MUTEX(name)	struct mutex name = { SHIM_UNLOCKED }
#define mutex_init(lock)	((void)((lock)->state = SHIM_UNLOCKED))
#define mutex_is_locked(lock)	(READ_ONCE((lock)->state) != SHIM_UNLOCKED)
#define mutex_destroy(lock)	((void)WARN_ON(mutex_is_locked(lock)))

typedef struct mutex spinlock_t;

#define DEFINE_SPINLOCK		DEFINE_MUTEX
#define spin_lock_init		mutex_init
#define spin_lock		mutex_lock
#define spin_trylock		mutex_trylock
#define spin_unlock		mutex_unlock

/* @state is 0 when nobody holds it, and is laid out in lock.c. */
struct rw_semaphore {
	u32 state;
};

#define init_rwsem(sem)		((void)((sem)->state = 0))

void down_read(struct rw_semaphore *sem);
int down_read_killable(struct rw_semaphore *sem);
bool down_read_trylock(struct rw_semaphore *sem);
void up_read(struct rw_semaphore *sem);
void down_write(struct rw_semaphore *sem);
int down_write_killable(struct rw_semaphore *sem);
bool down_write_trylock(struct rw_semaphore *sem);
void up_write(struct rw_semaphore *sem);

/* Held by somebody, which is all that these locks know. */
#if defined(KGC_TSAN) || defined(KGC_ASAN)
#define lockdep_assert_held(lock)	((void)WARN_ON(!READ_ONCE((lock)->state)))
#else
#define lockdep_assert_held(lock)	((void)(lock))
#endif
#define lockdep_assert_held_write	lockdep_assert_held

#endif /* KGC_SHIM_LOCK_H */
