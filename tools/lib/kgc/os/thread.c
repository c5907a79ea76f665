// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Resting, from the side of the thread that does it; task.c has the other. Any
 * of this can be interrupted by a handler that rests in its turn.
 */
#include "os/syscall.h"
#include "os/thread.h"

/* How long SIGTERM and the like may wait for an ioctl that has blocked them. */
#define KILL_POLL_NS	(100 * NSEC_PER_MSEC)

SHIM_THREAD struct kgc_task *native_self;

static void write_registers(struct kgc_snapshot *registers, const struct native_rest *rest)
{
	if (rest->context) {
		registers->sp = arch_context_sp(rest->context) - ARCH_RED_ZONE;
		registers->nr_words = arch_context_words(rest->context, registers->words);
		registers->nr_general = ARCH_GENERAL_REGS;
		registers->in_syscall = arch_context_in_syscall(rest->context);
	} else {
		registers->sp = rest->sp;
		registers->nr_words = ARRAY_SIZE(rest->words);
		registers->nr_general = ARRAY_SIZE(rest->words);
		registers->in_syscall = true;
		for (size_t i = 0; i < ARRAY_SIZE(rest->words); i++)
			WRITE_ONCE(registers->words[i], rest->words[i]);
	}
	registers->signal_stack_end = native_signal_stack_end(registers->sp + ARCH_RED_ZONE);
}

/* A handler that overwrites the registers meanwhile moves the stamp on. */
static void publish(struct kgc_task *self, const struct native_rest *rest)
{
	u32 stamp = READ_ONCE(self->stamp);

	while (!(stamp & 1)) {
		write_registers(&self->registers, rest);
		/* Pairs with the acquire in read_stamp(). */
		if (try_cmpxchg(&self->stamp, &stamp, stamp + 1))
			break;
	}
}

/* A full barrier, on which kgc_task_fence() and kgc_task_snapshot_end() rely. */
static void withdraw(struct kgc_task *self)
{
	u32 stamp = READ_ONCE(self->stamp);

	if (stamp & 1)
		cmpxchg(&self->stamp, stamp, stamp + 1);
}

void native_release(struct kgc_task *task)
{
	if (READ_ONCE(task->held) && xchg(&task->held, 0))
		sys_futex_wake(&task->held, 1);
}

void native_rest_begin(const struct native_rest *rest)
{
	struct kgc_task *self = native_self;

	if (!rest)
		return;
	WRITE_ONCE(self->rest, rest);
	publish(self, rest);
	/* Either send_signal() sees the stamp, or its signal arrives before the sleep. */
	while (READ_ONCE(self->signalled) && !(sys_sigmask(SIG_BLOCK, 0) & native_signal_bit()))
		sys(SYS_sched_yield);
}

const struct native_rest *native_rest_end(void)
{
	struct kgc_task *self = native_self;
	const struct native_rest *rest = READ_ONCE(self->rest);

	if (rest && READ_ONCE(self->held)) {
		sys_futex_wait(&self->held, 1, READ_ONCE(self->patience_ns));
		WRITE_ONCE(self->held, 0);
	}
	WRITE_ONCE(self->rest, NULL);
	withdraw(self);
	return rest;
}

bool native_may_sleep_long(long number)
{
	switch (number) {
	case SYS_accept:
	case SYS_accept4:
	case SYS_clock_nanosleep:
	case SYS_flock:
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_sendmsg:
	case SYS_sendto:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_write:
	case SYS_writev:
#ifdef __x86_64__
	case SYS_epoll_wait:
	case SYS_pause:
	case SYS_poll:
#endif
		return true;
	}
	return false;
}

/*
 * Makes the interrupted system call here, instead of returning to restart it. So
 * the thread rests until that call ends, and is not woken for further snapshots.
 */
static void finish_syscall(ucontext_t *context)
{
	struct arch_syscall call;
	long *args = call.args;

	if (!arch_context_syscall(context, &call) || !native_may_sleep_long(call.number))
		return;
	sys_sigmask(SIG_SETMASK, *(u64 *)&context->uc_sigmask);
	arch_context_return(context, sys(call.number, args[0], args[1], args[2], args[3], args[4],
					 args[5]));
}

static void end_rest(struct native_rest *rest)
{
	native_rest_end();
}

static void rest_in_handler(struct kgc_task *self, ucontext_t *context)
{
	/* Cancellation unwinds through here. */
	struct native_rest rest __attribute__((cleanup(end_rest)));

	rest.context = context;
	self->signal_stack = context->uc_stack;
	native_rest_begin(&rest);
	WRITE_ONCE(self->signalled, 0);
	sys_futex_wake(&self->signalled, 1);
	/* A handler that is not wrapped would run the program's code in a thread that rests. */
	if (native_handlers_are_wrapped)
		finish_syscall(context);
}

void native_on_signal(int number, siginfo_t *info, void *context)
{
	struct kgc_task *self = native_self;

	if (!self)
		return;
	if (!READ_ONCE(self->in_ioctl) && !READ_ONCE(self->rest) && !(READ_ONCE(self->stamp) & 1)) {
		rest_in_handler(self, context);
	} else {
		WRITE_ONCE(self->signalled, 0);
		sys_futex_wake(&self->signalled, 1);
	}
}

/*
 * It may return early, as any futex wait does. But it must not return merely to poll, since that
 * ends the rest, and a scan that takes longer than a poll would then never be accepted.
 */
static void wait_in_ioctl(u32 *word, u32 value, s64 ns, u64 blocked)
{
	if (!blocked) {
		sys_futex_wait(word, value, ns);
		return;
	}
	while (ns > 0 && sys_futex_wait(word, value, min_t(s64, ns, KILL_POLL_NS)) == -ETIMEDOUT) {
		native_admit_unhandled(blocked);
		ns -= KILL_POLL_NS;
	}
}

void native_sleep(u32 *word, u32 value, s64 ns)
{
	struct kgc_task *self = native_self;
	bool rests = self && self->entry;

	if (rests) {
		tsan_release(self);
		publish(self, self->entry);
	}
	if (word)
		wait_in_ioctl(word, value, ns, rests ? self->blocked : 0);
	else
		sys(SYS_sched_yield);
	if (rests)
		withdraw(self);
}

struct entered_call {
	long (*fn)(void *arg);
	void *arg;
};

static long on_ioctl_stack(void *arg)
{
	const struct entered_call *call = arg;
	const void *bottom __maybe_unused;
	size_t size __maybe_unused;
	long result;

	asan_switch_end(NULL, &bottom, &size);
	result = call->fn(call->arg);
	/* For kgc_task_gone(). */
	tsan_release(native_self);
	asan_switch_begin(NULL, bottom, size);
	return result;
}

static long enter_blocked(const struct native_rest *entry, long (*fn)(void *arg), void *arg,
			  u64 blocked)
{
	struct kgc_task *self = native_self ?: native_task_create();
	struct entered_call call = { fn, arg };
	void *fake_stack = NULL;
	long result;

	if (!self)
		return -ENOMEM;
	self->blocked = blocked;
	WRITE_ONCE(self->in_ioctl, true);
	WRITE_ONCE(self->entry, entry);
	WRITE_ONCE(self->held, 0);
	WRITE_ONCE(self->patience_ns, NATIVE_PATIENCE_NS);
	asan_switch_begin(&fake_stack, (void *)(self + 1) - NATIVE_IOCTL_STACK_BYTES,
			  NATIVE_IOCTL_STACK_BYTES);
	result = arch_call_on_stack(&call, on_ioctl_stack, self);
	asan_switch_end(fake_stack, NULL, NULL);
	WRITE_ONCE(self->entry, NULL);
	WRITE_ONCE(self->in_ioctl, false);
	if (unlikely(READ_ONCE(self->deferred)))
		sys_sigmask(SIG_UNBLOCK, xchg(&self->deferred, 0));
	return result;
}

long native_enter(const struct native_rest *entry, long (*fn)(void *arg), void *arg)
{
	u64 signals, before;
	long result;

	if (!READ_ONCE(native_ioctls_block_signals))
		return enter_blocked(entry, fn, arg, 0);
	signals = native_program_signals();
	before = sys_sigmask(SIG_BLOCK, signals);
	result = enter_blocked(entry, fn, arg, signals & ~before);
	sys_sigmask(SIG_SETMASK, before & ~native_signal_bit());
	return result;
}
