/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Takes one cycle through its handshakes, a step at a time. Each handshake is
 * held open by a thread that says it is in mid-barrier, and the holder of the
 * next is in place before that one lets go, so no step can slip by.
 */
#ifndef SELFTESTS_STEPPER_H
#define SELFTESTS_STEPPER_H

#include "support.h"

/**
 * struct stepper - one cycle, under the test's control
 * @holder: The thread that holds it up now.
 * @caller: The thread that asked for it.
 * @holder_id: The holder's thread ID.
 * @minor: Which kind of cycle.
 * @holders: Counts the holders that have got in place.
 * @reached: Counts those that have seen their handshake begin, or the cycle end.
 * @released: Counts those that may let go.
 * @ended: Raised when the cycle is over.
 */
struct stepper {
	pthread_t holder;
	pthread_t caller;
	pid_t holder_id;
	bool minor;
	int holders;
	int reached;
	int released;
	int ended;
};

/* Lets a barrier sleep, which the kernel would otherwise take for its having been abandoned. */
static inline void hold_barrier(struct kgc_thread_block *block)
{
	__atomic_store_n(&block->busy, KGC_BUSY, __ATOMIC_SEQ_CST);
}

/* Starts a cycle, and returns with its first handshake open. */
void stepper_start(struct stepper *stepper, bool minor);

/* Goes on to the next handshake. Returns false if the cycle ended instead. */
bool stepper_next(struct stepper *stepper);

/* Lets the cycle run on, without waiting for it. */
void stepper_release(struct stepper *stepper);

/* Lets the cycle run on, and waits for its end. */
void stepper_finish(struct stepper *stepper);

#endif /* SELFTESTS_STEPPER_H */
