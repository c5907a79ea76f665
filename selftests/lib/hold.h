/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Holds a handshake open, with a thread that says it is in mid-barrier. The kernel
 * cannot answer for such a thread, so the cycle waits until the test lets go.
 */
#ifndef SELFTESTS_HOLD_H
#define SELFTESTS_HOLD_H

#include "raw.h"

/**
 * struct hold - a thread that holds up the next handshake
 * @thread: The thread.
 * @id: Its thread ID.
 * @sequence: The number of the last handshake that it answered.
 * @ended: If not NULL, a count that is raised when no handshake is to come.
 * @in_place: Raised once it is in mid-barrier.
 * @reached: Raised once its handshake has begun, or @ended or @released is raised.
 * @released: Raised to let it answer and exit.
 */
struct hold {
	pthread_t thread;
	pid_t id;
	uint64_t sequence;
	const int *ended;
	int in_place;
	int reached;
	int released;
};

/* Lets a barrier sleep, which the kernel would otherwise take for its having been abandoned. */
static inline void hold_barrier(struct kgc_thread_block *block)
{
	__atomic_store_n(&block->busy, KGC_BUSY, __ATOMIC_SEQ_CST);
}

/* Whether the last handshake that this thread answered is one in which a cycle takes roots. */
static inline bool is_taking_roots(void)
{
	return own_block()->flags & KGC_THREAD_LOG_STORED;
}

/* Returns once the thread is in place. */
struct hold *new_hold(const int *ended);

/* Lets the handshake end, waits for the thread and frees @hold. */
void end_hold(struct hold *hold);

#endif /* SELFTESTS_HOLD_H */
