/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Takes one cycle through its handshakes, a step at a time. The holder of the
 * next handshake is in place before that of this one lets go, so no step can slip by.
 */
#ifndef SELFTESTS_STEPPER_H
#define SELFTESTS_STEPPER_H

#include "hold.h"

/**
 * struct stepper - one cycle, under the test's control
 * @hold: The thread that holds it up now.
 * @caller: The thread that asked for it.
 * @holder_id: The holder's thread ID.
 * @minor: Which kind of cycle.
 * @ended: Raised when the cycle is over.
 */
struct stepper {
	struct hold *hold;
	pthread_t caller;
	pid_t holder_id;
	bool minor;
	int ended;
};

/* Starts a cycle, and returns with its first handshake open. */
void stepper_start(struct stepper *stepper, bool minor);

/* Goes on to the next handshake. Returns false if the cycle ended instead. */
bool stepper_next(struct stepper *stepper);

/* Lets the cycle run on, without waiting for it. */
void stepper_release(struct stepper *stepper);

/* Lets the cycle run on, and waits for its end. */
void stepper_finish(struct stepper *stepper);

#endif /* SELFTESTS_STEPPER_H */
