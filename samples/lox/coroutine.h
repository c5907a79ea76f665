/* SPDX-License-Identifier: MIT */
/*
 * Coroutines. coroutine(f) makes one, and calling it with a value resumes it. The first value
 * is f's argument, and each later one is the result of the yield() in which it waits.
 */
#ifndef LOX_COROUTINE_H
#define LOX_COROUTINE_H

#include "object.h"

struct coroutine {
	struct native native;			/* so that it is called like one */

	KGC_REF(struct coroutine) resumer;	/* NULL unless it has been resumed and not left */
	int depth;				/* the length of that chain */
	struct stack *stack;			/* NULL once it is done */

	/* The call in which it waits. */
	struct value *frame;
	const struct instruction *pc;
};

/* Makes the script, with its @stack, the running coroutine. */
void start_coroutines(struct vm *vm, struct stack *stack);

/* Natives. */
struct value new_coroutine(struct vm *vm, const struct value *frame);
struct value suspend(struct vm *vm, const struct value *frame);
struct value is_done(struct vm *vm, const struct value *frame);

bool is_coroutine(struct value value);

/* Switches from the running coroutine for the last time. */
void finish_coroutine(struct vm *vm);

/* Makes room for @count registers at @frame, and returns where that frame is now. */
__attribute__((cold))
struct value *grow_stack(struct vm *vm, struct value *frame, int count);

#endif /* LOX_COROUTINE_H */
