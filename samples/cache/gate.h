/* SPDX-License-Identifier: MIT */
/*
 * A gate that every change to the store passes through, so that a fork can be made
 * between changes. Readers ignore it.
 */
#ifndef CACHE_GATE_H
#define CACHE_GATE_H

/* Any number of threads may be inside. None may wait for a client there, or enter twice. */
void gate_enter(void);
void gate_leave(void);

/* Waits until no thread is inside, and keeps them out until this one opens the gate. */
void gate_close(void);
void gate_open(void);

#endif /* CACHE_GATE_H */
