// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The program's signals. Its handlers are the program's code, so a thread stops
 * resting to run one, and runs none inside an ioctl. It cannot block or catch
 * the snapshot signal. Until the process hosts a heap, every call passes through.
 */
#include "os/syscall.h"
#include "os/thread.h"
#include "wrap/interpose.h"

typedef void (*handler_fn)(int number, siginfo_t *info, void *context);

/* What the program asked for, where the kernel has dispatch(). */
static struct {
	handler_fn handler;
	int flags;
} actions[NSIG];

static bool is_wrapping;

/* An argument that no program passes, and whether sigaction() has come here with it. */
static const struct sigaction probe;
static bool probe_arrived;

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

	if (number <= 0 || number >= NSIG || (number == READ_ONCE(native_signal) && action))
		return set_errno(-EINVAL);
	before = actions[number];
	if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
		WRITE_ONCE(actions[number].handler, action->sa_sigaction);
		WRITE_ONCE(actions[number].flags, action->sa_flags);
		wrapped = *action;
		wrapped.sa_sigaction = dispatch;
		/* A deferred signal must find the handler still there. */
		wrapped.sa_flags = (action->sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
		if (READ_ONCE(native_signal))
			sigdelset(&wrapped.sa_mask, native_signal);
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

bool native_wrap_handlers(void)
{
	int saved = errno;

	sigaction(0, &probe, NULL);
	WRITE_ONCE(is_wrapping, probe_arrived);
	for (int number = 1; probe_arrived && number < NSIG; number++) {
		struct sigaction action;

		if (number == native_signal || libc_sigaction(number, NULL, &action) ||
		    action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
			continue;
		if (action.sa_sigaction == dispatch) {
			action.sa_sigaction = actions[number].handler;
			action.sa_flags = actions[number].flags;
		}
		set_action(number, &action, NULL);
	}
	errno = saved;
	return probe_arrived;
}

INTERPOSE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
	if (action == &probe) {
		probe_arrived = true;
		return 0;
	}
	return READ_ONCE(is_wrapping) ? set_action(number, action, old) :
					NEXT(sigaction)(number, action, old);
}

RESOLVE_EARLY(sigaction)

#define SIGNAL(name, flags)						\
INTERPOSE(sighandler_t, name, int number, sighandler_t handler)		\
{									\
	return READ_ONCE(is_wrapping) ? set_handler(number, handler, flags) : \
					NEXT(name)(number, handler);	\
}									\
RESOLVE_EARLY(name)

SIGNAL(signal, SA_RESTART)

/* What signal() means under -std=c11. */
SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

/* Until its first ioctl a thread is not signalled, and may block what it likes. */
static const sigset_t *spare_signal(int how, const sigset_t *set, sigset_t *copy)
{
	if (!set || how == SIG_UNBLOCK || !native_self || !READ_ONCE(native_signal))
		return set;
	*copy = *set;
	sigdelset(copy, native_signal);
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
