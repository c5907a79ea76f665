/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs a function an instruction at a time, with a full cycle before each or a signal
 * after some. A process can do so in one thread, once.
 */
#ifndef SELFTESTS_SINGLE_STEP_H
#define SELFTESTS_SINGLE_STEP_H

#include "support.h"

#define STEPPED_ARGUMENTS	4

enum step_method {
	STEP_BY_PTRACE,		/* The kernel has the registers of a stopped thread. */
	STEP_BY_TRAP_FLAG,	/* They are in a signal frame. Only on x86-64. */
};

/**
 * struct stepped_call - a call of a function that takes and returns integers or pointers
 * @function: What to call.
 * @hidden: Its arguments, as hide() gives them.
 * @max_visits: An instruction gets no more cycles than this in one call.
 * @result: What it returned, hidden likewise.
 * @cycles: How many ran.
 * @fault: The address of the instruction that raised SIGBUS or SIGSEGV, or 0.
 */
struct stepped_call {
	void *function;
	uintptr_t hidden[STEPPED_ARGUMENTS];
	unsigned int max_visits;
	uintptr_t result;
	unsigned int cycles;
	uintptr_t fault;
};

/* Runs @body in a new thread, where it may use call_stepped(), and waits for it. */
void run_stepped(enum step_method method, void (*body)(void *arg), void *arg);

/* No cycle runs until the function is entered, or once its result has been hidden. */
void call_stepped(struct stepped_call *call);

/* Calls @function(@steps), and raises SIGUSR1 after @steps instructions. Returns whether it did. */
bool call_interrupted(void (*function)(size_t steps), size_t steps);

#endif /* SELFTESTS_SINGLE_STEP_H */
