/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A thread of the program, as it sees itself.
 *
 * The kernel has the registers of every thread that is off its CPU. Here a
 * thread has to publish them, and then it is said to rest: it runs none of the
 * program's code until it has withdrawn them. It rests while it sleeps in an
 * ioctl, in a call that wrap/sleep.c wraps, or in the snapshot signal's handler.
 */
#ifndef KGC_NATIVE_THREAD_H
#define KGC_NATIVE_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "os/arch.h"
#include "os/signal.h"
#include "os/task.h"

/**
 * struct native_rest - where the program's code was left
 * @context: If it was left by a signal. The other members are then unused.
 * @sp: The stack pointer.
 * @words: The registers that survive a call, and the call's arguments.
 */
struct native_rest {
	const ucontext_t *context;
	u64 sp;
	u64 words[ARCH_PRESERVED_REGS + ARCH_CALL_ARGS];
};

/**
 * struct kgc_task - a thread that has made an ioctl
 * @stamp: Odd while it rests. It changes only by the thread's own hand.
 * @held: A snapshot asks it to go on resting, for up to @patience_ns.
 * @signalled: The snapshot signal is on its way.
 * @in_ioctl: It runs or sleeps inside the collector.
 * @patience_ns: Bounded because it may hold a lock of malloc()'s.
 * @rest: What it is about to publish or has published, or NULL.
 * @entry: Where it entered the ioctl.
 * @deferred: The signals to unblock when the ioctl ends.
 * @blocked: The same, for an ioctl that blocks the signals itself.
 * @stack_start: Its stack.
 * @stack_end: The end of that.
 * @signal_stack: Its alternate stack, as of the last signal.
 * @tid: Its ID.
 * @alive: A robust mutex that it holds, so that the kernel reports its exit.
 * @holders: The references to it, under the lock in task.c.
 * @link: In the list of those that have none.
 * @registers: What it has published.
 *
 * It lies at the top of the stack on which the thread's ioctls run.
 */
struct kgc_task {
	u32 stamp;
	u32 held;
	u32 signalled;
	bool in_ioctl;
	s64 patience_ns;
	const struct native_rest *rest;
	const struct native_rest *entry;
	u64 deferred;
	u64 blocked;
	u64 stack_start;
	u64 stack_end;
	stack_t signal_stack;
	int tid;
	pthread_mutex_t alive;
	unsigned int holders;
	struct list_head link;
	struct kgc_snapshot registers;
} ____cacheline_aligned;

#define NATIVE_IOCTL_STACK_BYTES	SZ_256K
#define NATIVE_PATIENCE_NS		NSEC_PER_MSEC

/* NULL in kthreads, and before a thread's first ioctl. */
extern SHIM_THREAD struct kgc_task *native_self;

/* task.c */
struct kgc_task *native_task_create(void);
void native_tasks_forget(void);

/* Begins to rest at @rest, unless that is NULL, and stops. The latter returns what it was. */
void native_rest_begin(const struct native_rest *rest);
const struct native_rest *native_rest_end(void);

/* The system calls that are worth resting in, and that can be made from any frame. */
bool native_may_sleep_long(long number);

/* Lets a held thread go on. */
void native_release(struct kgc_task *task);

/* The handler of the snapshot signal. */
void native_on_signal(int number, siginfo_t *info, void *context);

/* Returns @fn(@arg), run as the kernel would: on a stack that is no part of the program. */
long native_enter(const struct native_rest *entry, long (*fn)(void *arg), void *arg);

/* Inside the collector, sys_futex_wait(), or a yield if @word is NULL. */
void native_sleep(u32 *word, u32 value, s64 ns);

/* Whether the range lies in live frames of the program's thread that is in this ioctl. */
static inline bool native_in_own_frames(u64 start, size_t bytes)
{
	const struct kgc_task *self = native_self;

	return self && self->entry && self->entry->sp >= self->stack_start &&
	       start >= self->entry->sp && start <= self->stack_end &&
	       bytes <= self->stack_end - start;
}

/* The end of the calling thread's alternate stack if @sp is on it, or 0. */
static inline u64 native_signal_stack_end(u64 sp)
{
	const stack_t *stack = &native_self->signal_stack;

	return sp - (u64)stack->ss_sp < stack->ss_size ? (u64)stack->ss_sp + stack->ss_size : 0;
}

#endif /* KGC_NATIVE_THREAD_H */
