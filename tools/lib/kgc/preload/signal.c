// SPDX-License-Identifier: GPL-2.0
/*
 * The program's signals. Its handlers are the program's code, so a thread stops
 * resting to run one, and runs none inside an ioctl. It cannot block or catch
 * the snapshot signal.
 */
#include "os/syscall.h"
#include "os/thread.h"
#include "preload/interpose.h"

typedef void (*handler_fn)(int number, siginfo_t *info, void *context);

/* What the program asked for, where the kernel has dispatch(). */
static struct {
	handler_fn handler;
	int flags;
} actions[NSIG];

static bool is_fault(int number, const siginfo_t *info)
{
	return info->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				     number == SIGFPE || number == SIGTRAP || number == SIGSYS);
}

/* Makes the signal pending again, and blocked until native_enter() returns. */
static void defer(struct kgc_task *self, int number, siginfo_t *info, ucontext_t *context)
{
	sys_sigmask(SIG_BLOCK, BIT_ULL(number - 1));
	sigaddset(&context->uc_sigmask, number);
	__atomic_fetch_or(&self->deferred, BIT_ULL(number - 1), __ATOMIC_RELAXED);
	sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), self->tid, number, info);
}

static void dispatch(int number, siginfo_t *info, void *context)
{
	handler_fn handler = READ_ONCE(actions[number].handler);
	const struct native_rest *rest = NULL;
	struct kgc_task *self = native_self;

	if (self && READ_ONCE(self->in_ioctl) && !is_fault(number, info)) {
		defer(self, number, info, context);
		return;
	}
	if (READ_ONCE(actions[number].flags) & SA_RESETHAND)
		libc_sigaction(number, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	if (self) {
		self->signal_stack = ((ucontext_t *)context)->uc_stack;
		rest = native_rest_end();
	}
	handler(number, info, context);
	if (self && self == native_self)
		native_rest_begin(rest);
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
	struct sigaction wrapped;
	typeof(actions[0]) before;

	if (number <= 0 || number >= NSIG || (number == NATIVE_SIGNAL && action))
		return set_errno(-EINVAL);
	before = actions[number];
	if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
		WRITE_ONCE(actions[number].handler, action->sa_sigaction);
		WRITE_ONCE(actions[number].flags, action->sa_flags);
		wrapped = *action;
		wrapped.sa_sigaction = dispatch;
		/* A deferred signal must find the handler still there. */
		wrapped.sa_flags = (action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
		sigdelset(&wrapped.sa_mask, NATIVE_SIGNAL);
		action = &wrapped;
	}
	if (libc_sigaction(number, action, old))
		return -1;
	if (old && old->sa_sigaction == dispatch) {
		old->sa_sigaction = before.handler;
		old->sa_flags = before.flags;
	}
	return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	return set_action(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

EXPORT(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
	return set_action(number, action, old);
}

EXPORT(sighandler_t, signal, int number, sighandler_t handler)
{
	return set_handler(number, handler, SA_RESTART);
}

/* What signal() means under -std=c11. */
EXPORT(sighandler_t, __sysv_signal, int number, sighandler_t handler)
{
	return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

/* Until its first ioctl a thread is not signalled, and may block what it likes. */
static const sigset_t *spare_signal(int how, const sigset_t *set, sigset_t *copy)
{
	if (!set || how == SIG_UNBLOCK || !native_self)
		return set;
	*copy = *set;
	sigdelset(copy, NATIVE_SIGNAL);
	return copy;
}

#define SIGMASK(name)							\
INTERPOSE(int, name, int how, const sigset_t *set, sigset_t *old)	\
{									\
	sigset_t copy;							\
									\
	return NEXT(name)(how, spare_signal(how, set, &copy), old);	\
}									\
RESOLVE_EARLY(name)

SIGMASK(pthread_sigmask)
SIGMASK(sigprocmask)
