/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs a test's threads through every phase of every kind of cycle.
 */
#ifndef SELFTESTS_SOAK_H
#define SELFTESTS_SOAK_H

#include "list.h"

#define SOAK_THREADS	2

struct soaker {
	void *shared;
	int index;		/* below SOAK_THREADS */
	uint64_t random;
	uint64_t steps;		/* so far */
};

/* The max_bytes that soak() needs. */
size_t soak_heap_bytes(void);

/*
 * Calls @step for each soaker: first in turn, at every handshake of cycles that
 * are held open, and then from a thread each, during minor cycles, full cycles,
 * and minor cycles that overlap old marking. @shared is a heap object.
 */
void soak_in_full(void (*step)(struct soaker *soaker), void *shared);

/* The same, but a slow kernel gets only the minor and full cycles, with the threads. */
void soak(void (*step)(struct soaker *soaker), void *shared);

/* That much on any kernel, for a test in which other handshakes come between the cycles. */
void soak_unheld(void (*step)(struct soaker *soaker), void *shared);

static inline size_t soak_pick(struct soaker *soaker, size_t limit)
{
	return (next_random(&soaker->random) >> 16) % limit;
}

#endif /* SELFTESTS_SOAK_H */
