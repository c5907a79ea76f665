// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "os/signal.h"
#include "os/syscall.h"
#include "os/thread.h"

/* The C library keeps the signals from here to SIGRTMIN, and setuid() waits for one of them. */
#define FIRST_REAL_TIME		32

/* Programs count up from SIGRTMIN, and valgrind and QEMU take the last two. */
#define FIRST_CHOICE		(SIGRTMAX - 2)

#define FAULTS	(BIT_ULL(SIGILL - 1) | BIT_ULL(SIGTRAP - 1) | BIT_ULL(SIGBUS - 1) | \
		 BIT_ULL(SIGFPE - 1) | BIT_ULL(SIGSEGV - 1) | BIT_ULL(SIGSYS - 1))

int native_signal;
bool native_handlers_are_wrapped;
bool native_ioctls_block_signals;

static bool has_default_action(int number)
{
	struct sigaction action;

	return !libc_sigaction(number, NULL, &action) && action.sa_handler == SIG_DFL;
}

static bool is_spare(int number)
{
	return (number >= SIGRTMIN && number <= SIGRTMAX) || number == SIGUSR1 ||
	       number == SIGUSR2 || number == SIGPWR;
}

static int choose_signal(int number)
{
	if (number)
		return !is_spare(number) ? -EINVAL : has_default_action(number) ? number : -EBUSY;
	for (number = FIRST_CHOICE; number >= SIGRTMIN; number--) {
		if (has_default_action(number))
			return number;
	}
	return -EBUSY;
}

/* The device's lock keeps callers apart. */
int native_catch_signal(int number)
{
	struct sigaction action = {
		.sa_sigaction = native_on_signal,
		.sa_flags = SA_SIGINFO | SA_RESTART,
	};

	if (native_signal)
		return 0;
	number = choose_signal(number);
	if (number < 0)
		return number;
	arch_init();
	sigfillset(&action.sa_mask);
	if (libc_sigaction(number, &action, NULL))
		return -EBUSY;
	WRITE_ONCE(native_signal, number);
	native_handlers_are_wrapped = native_wrap_handlers && native_wrap_handlers();
	return 0;
}

u64 native_program_signals(void)
{
	u64 libc_signals = BIT_ULL(SIGRTMIN - 1) - BIT_ULL(FIRST_REAL_TIME - 1);

	return ~(FAULTS | libc_signals | native_signal_bit());
}

void native_admit_unhandled(u64 blocked)
{
	unsigned long pending = 0, bit;

	sys(SYS_rt_sigpending, &pending, sizeof(pending));
	pending &= blocked;
	for_each_set_bit(bit, &pending, BITS_PER_LONG) {
		if (has_default_action(bit + 1))
			sys_sigmask(SIG_UNBLOCK, BIT_ULL(bit));
	}
}
