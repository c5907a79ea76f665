/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one header that a test program needs.
 */
#ifndef SELFTESTS_TEST_H
#define SELFTESTS_TEST_H

#include <kselftest_harness.h>

#include "support.h"

/* The limit is there to end a hang, and emulated guests share their CPUs. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	150

/* Leaves a case that only the real module can pass. @why says what it needs. */
#define SKIP_IF_NATIVE(why) \
	do { \
		if (is_native()) \
			SKIP(_exit(KSFT_SKIP), "the native build has no " why); \
	} while (0)

/* Leaves a case whose sleeps libkgc's signal would end; see tools/run-tests. */
#define SKIP_IF_SLEEPS_ARE_INTERRUPTED() \
	do { \
		if (env_number("KGC_TEST_UNWRAPPED", 0)) \
			SKIP(_exit(KSFT_SKIP), "this libkgc wraps no sleeping call"); \
	} while (0)

#endif /* SELFTESTS_TEST_H */
