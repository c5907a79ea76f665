// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include "access.h"

static struct sigaction previous[NSIG];
static __thread sigjmp_buf recovery;
static __thread bool accessing;

static void set_accessing(bool on)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	accessing = on;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void on_fault(int number)
{
	if (accessing) {
		set_accessing(false);
		siglongjmp(recovery, 1);
	}
	/* Returning repeats the access. */
	sigaction(number, &previous[number], NULL);
}

void catch_access_faults(void)
{
	const struct sigaction action = { .sa_handler = on_fault, .sa_flags = SA_NODEFER };

	sigaction(SIGSEGV, &action, &previous[SIGSEGV]);
	sigaction(SIGBUS, &action, &previous[SIGBUS]);
}

uint64_t peek(uint64_t address)
{
	uint64_t word;

	if (sigsetjmp(recovery, 0))
		return 0;
	set_accessing(true);
	word = __atomic_load_n((uint64_t *)address, __ATOMIC_ACQUIRE);
	set_accessing(false);
	return word;
}

bool poke(uint64_t address, uint64_t word)
{
	if (sigsetjmp(recovery, 0))
		return false;
	set_accessing(true);
	__atomic_store_n((uint64_t *)address, word, __ATOMIC_RELEASE);
	set_accessing(false);
	return true;
}

bool poke_bytes(uint64_t address, int byte, size_t count)
{
	if (sigsetjmp(recovery, 0))
		return false;
	set_accessing(true);
	memset((void *)address, byte, count);
	set_accessing(false);
	return true;
}
