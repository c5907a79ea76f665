/* SPDX-License-Identifier: MIT */
#ifndef LOX_VM_H
#define LOX_VM_H

#include "bytecode.h"

/* Registers. The collector scans the used part as it does the C stack. */
struct stack {
	struct kgc_stack range;
	struct value *start;
	struct value *end;
};

#define MAX_STACK_VALUES	(1 << 20)

/*
 * It is a local of main(). That is why it can hold plain pointers to the heap,
 * and why the collector is never told about them.
 */
struct vm {
	struct intern_table *strings;
	struct table *names;		/* from each constant to its index */
	KGC_VALUE *constants;		/* every string and name in the source */
	KGC_VALUE *globals;		/* at the index of their names */
	int nr_constants;
	int nr_caches;

	struct coroutine *running;	/* at first, the script */
	struct stack *stack;		/* of that one */
	int abandoned;			/* the queue of unfinished coroutines that have died */
	long nr_stacks;			/* of coroutines, and not yet freed */
	long most_stacks;

	/* Where the program is, as of the last instruction that could fail. */
	struct value *frame;
	const struct instruction *pc;
};

/* Returns the script, or NULL after printing its errors. */
const struct function *compile(struct vm *vm, struct text source);

/* Returns the index of the string @text among the constants, adding it if need be. */
int constant_index(struct vm *vm, struct text text);

void define_natives(struct vm *vm);
void print_value(struct value value);
void run(struct vm *vm, const struct function *script);

#endif /* LOX_VM_H */
