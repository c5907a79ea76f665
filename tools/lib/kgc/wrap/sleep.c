// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The sleeping calls that a signal would end with EINTR, whatever SA_RESTART
 * says. A thread rests throughout one of these, and so is never signalled in it.
 */
#include "os/thread.h"
#include "wrap/interpose.h"

static void end_rest(struct native_rest *rest)
{
	/* A handler may have forked meanwhile. */
	if (native_self)
		native_rest_end();
}

/* Cancellation unwinds through the frame that declares this. */
#define DECLARE_REST(name)	struct native_rest name __attribute__((cleanup(end_rest))) = {}

static bool can_rest(void)
{
	return native_self && !native_self->in_ioctl && native_handlers_are_wrapped;
}

/* The first @nr_args may be the only pointers to some buffer in the heap. */
static __always_inline void begin_rest(struct native_rest *rest, int nr_args, long a, long b,
				       long c, long d, long e, long f)
{
	const long args[ARCH_CALL_ARGS] = { a, b, c, d, e, f };

	rest->sp = arch_save_preserved(rest->words);
	for (int i = 0; i < nr_args; i++)
		rest->words[ARCH_PRESERVED_REGS + i] = args[i];
	native_rest_begin(rest);
}

#define SLEEP(name, nr_args)						\
INTERPOSE(long, name, long a, long b, long c, long d, long e, long f)	\
{									\
	if (can_rest()) {						\
		DECLARE_REST(rest);					\
									\
		begin_rest(&rest, nr_args, a, b, c, d, e, f);		\
		return NEXT(name)(a, b, c, d, e, f);			\
	}								\
	return NEXT(name)(a, b, c, d, e, f);				\
}									\
RESOLVE_EARLY(name)

INTERPOSE(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	if (can_rest() && native_may_sleep_long(number)) {
		DECLARE_REST(rest);

		begin_rest(&rest, ARCH_CALL_ARGS, a, b, c, d, e, f);
		return NEXT(syscall)(number, a, b, c, d, e, f);
	}
	return NEXT(syscall)(number, a, b, c, d, e, f);
}

RESOLVE_EARLY(syscall)

SLEEP(__poll_chk, 4)
SLEEP(__ppoll_chk, 5)
SLEEP(clock_nanosleep, 4)
SLEEP(epoll_pwait, 5)
SLEEP(epoll_pwait2, 5)
SLEEP(epoll_wait, 4)
SLEEP(msgrcv, 5)
SLEEP(nanosleep, 2)
SLEEP(pause, 0)
SLEEP(poll, 3)
SLEEP(ppoll, 4)
SLEEP(pselect, 6)
SLEEP(pthread_cond_clockwait, 4)
SLEEP(pthread_cond_timedwait, 3)
SLEEP(select, 5)
SLEEP(sem_clockwait, 3)
SLEEP(sem_timedwait, 2)
SLEEP(semop, 3)
SLEEP(semtimedop, 4)
SLEEP(sigsuspend, 1)
SLEEP(sigtimedwait, 3)
SLEEP(sigwait, 2)
SLEEP(sigwaitinfo, 2)
SLEEP(sleep, 1)
SLEEP(thrd_sleep, 2)
SLEEP(usleep, 1)
