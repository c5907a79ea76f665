// SPDX-License-Identifier: GPL-2.0
/*
 * The sleeping calls that a signal would end with EINTR, whatever SA_RESTART
 * says. A thread rests throughout one of these, and so is never signalled in it.
 */
#include "os/thread.h"
#include "preload/interpose.h"

typedef long (*call_fn)(long a, long b, long c, long d, long e, long f);

static void end_rest(struct native_rest *rest)
{
	/* A handler may have forked meanwhile. */
	if (native_self)
		native_rest_end();
}

/* The first @nr_args may be the only pointers to some buffer in the heap. */
static __always_inline long rest_in(call_fn call, int nr_args, const long args[ARCH_CALL_ARGS])
{
	/* Cancellation unwinds through here. */
	struct native_rest rest __attribute__((cleanup(end_rest))) = {};

	rest.sp = arch_save_preserved(rest.words);
	for (int i = 0; i < nr_args; i++)
		rest.words[ARCH_PRESERVED_REGS + i] = args[i];
	native_rest_begin(&rest);
	return call(args[0], args[1], args[2], args[3], args[4], args[5]);
}

#define SLEEP(name, nr_args)								\
INTERPOSE(long, name, long a, long b, long c, long d, long e, long f)			\
{											\
	if (!native_self || native_self->in_ioctl)					\
		return NEXT(name)(a, b, c, d, e, f);					\
	return rest_in(NEXT(name), nr_args, (long[]){					\
		a, nr_args > 1 ? b : 0, nr_args > 2 ? c : 0, nr_args > 3 ? d : 0,	\
		nr_args > 4 ? e : 0, nr_args > 5 ? f : 0 });				\
}											\
RESOLVE_EARLY(name)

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
