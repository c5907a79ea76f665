/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The snapshot signal, and how the program's own signals are kept out of the collector.
 *
 * Where wrap/ stands in front of the C library, the program's handlers run through it and
 * are put off when need be. Elsewhere, as in a static program or after dlopen(), an ioctl
 * blocks signals instead. Nothing here acts until the process hosts a heap.
 */
#ifndef KGC_NATIVE_SIGNAL_H
#define KGC_NATIVE_SIGNAL_H

#include <signal.h>

/* The snapshot signal, or 0. */
extern int native_signal;

/* Every handler of the program's runs through wrap/signal.c. */
extern bool native_handlers_are_wrapped;

/* An ioctl blocks the program's signals. */
extern bool native_ioctls_block_signals;

static inline u64 native_signal_bit(void)
{
	return BIT_ULL(READ_ONCE(native_signal) - 1);
}

/*
 * Installs the handler on @number, or on a free signal if that is 0, unless it has been
 * installed. Fails with -EINVAL for a signal that will not do, or -EBUSY if it is in use.
 */
int native_catch_signal(int number);

/* All but the faults, the C library's own, and the snapshot signal. */
u64 native_program_signals(void);

/* Of the pending signals in @blocked, unblocks those that have no handler, and so may kill. */
void native_admit_unhandled(u64 blocked);

#define IF_LINKED	__attribute__((weak, visibility("hidden")))

/* In wrap/signal.c, if that is linked in. Returns false if the program's calls pass it by. */
IF_LINKED bool native_wrap_handlers(void);

#ifdef __GLIBC__
/* The C library's sigaction(), by a name that nothing intercepts. */
int libc_sigaction(int number, const struct sigaction *action, struct sigaction *old)
	__asm__("__sigaction");
#else
#define libc_sigaction	sigaction
#endif

#endif /* KGC_NATIVE_SIGNAL_H */
