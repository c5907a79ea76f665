// SPDX-License-Identifier: GPL-2.0
/*
 * Checks, the environment and threads.
 */
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "support.h"

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "# %s:%d: check failed: %s (errno %d)\n", file, line, condition, errno);
	abort();
}

uint64_t env_number(const char *name, uint64_t fallback)
{
	const char *text = getenv(name);
	uint64_t number;
	char *end;

	if (!text || !*text)
		return fallback;
	number = strtoull(text, &end, 0);
	if (*end) {
		fprintf(stderr, "# %s is not a number\n", name);
		abort();
	}
	return number;
}

void *map_shared(size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

bool is_native(void)
{
	return env_number("KGC_NATIVE", 0);
}

size_t scaled(size_t normal, size_t slow)
{
	return env_number("KGC_TEST_SLOW", 0) ? slow : normal;
}

uint64_t next_random(uint64_t *state)
{
	uint64_t x = *state ?: 0x2545f4914f6cdd1d;

	x ^= x << 13;
	x ^= x >> 7;
	x ^= x << 17;
	*state = x;
	return x;
}

void become_nobody(void)
{
	CHECK(!setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, NOBODY, NOBODY));
}

pthread_t start_thread(void *(*run)(void *arg), void *arg)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run, arg));
	return thread;
}

void *join_thread(pthread_t thread)
{
	void *result;

	CHECK(!pthread_join(thread, &result));
	return result;
}

void raise_count(int *count)
{
	__atomic_add_fetch(count, 1, __ATOMIC_RELEASE);
	syscall(SYS_futex, count, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

int read_count(const int *count)
{
	return __atomic_load_n(count, __ATOMIC_ACQUIRE);
}

void wait_for_count(const int *count, int at_least)
{
	int seen;

	while ((seen = read_count(count)) < at_least)
		syscall(SYS_futex, count, FUTEX_WAIT, seen, NULL, NULL, 0);
}
