/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the code generator share. Registers are handed out like a
 * stack: a construct notes next_register, takes some, and puts it back.
 */
#ifndef LOX_GENERATOR_H
#define LOX_GENERATOR_H

#include "syntax.h"
#include "vm.h"

/* There is one for each function that is being generated. */
struct generator {
	struct vm *vm;
	const struct node *node;
	struct function *function;
	const struct variable **captures;
	int nr_instructions;
	int next_register;
	int line;
	bool *failed;
};

/* Jumps to one place that is not known yet, linked through their distances. */
struct jumps {
	int last_plus_one;
};

static inline bool is_boxed(const struct variable *variable)
{
	return variable->captured && variable->assigned;
}

/* generator.c. An instruction's address is good until the next is emitted. */
struct instruction *emit(struct generator *gen, enum opcode op, int a, int b);
struct instruction *emit_jump(struct generator *gen, enum opcode op, int a, struct jumps *jumps);
void aim_jumps(struct generator *gen, struct jumps jumps, int target);
void land_jumps(struct generator *gen, struct jumps jumps);
int take_registers(struct generator *gen, int count);
int capture_index(struct generator *gen, const struct variable *variable);

/* generate_expression.c */
void generate_into(struct generator *gen, const struct node *node, int to);
int generate_anywhere(struct generator *gen, const struct node *node);
void generate_branch(struct generator *gen, const struct node *node, bool sense,
		     struct jumps *jumps);
void copy_variable(struct generator *gen, const struct variable *variable, int to);

#endif /* LOX_GENERATOR_H */
