// SPDX-License-Identifier: MIT
/*
 * A function under construction: its instructions, jumps, registers and captures.
 */
#include <stdio.h>

#include "error.h"
#include "generator.h"

/* Returns an array with room after its @count elements. It is full at each power of two. */
static void *grow_array(void *array, int count, size_t element_bytes)
{
	if (count & (count - 1))
		return array;
	return resize_array(array, count ? 2 * (size_t)count : 1, element_bytes);
}

struct instruction *emit(struct generator *gen, enum opcode op, int a, int b)
{
	struct function *function = gen->function;
	int at = gen->nr_instructions++;

	function->code = grow_array(function->code, at, sizeof(*function->code));
	function->lines = grow_array(function->lines, at, sizeof(*function->lines));
	function->code[at] = (struct instruction){ .op = op, .a = a, .b = b };
	function->lines[at] = gen->line;
	return &function->code[at];
}

struct instruction *emit_jump(struct generator *gen, enum opcode op, int a, struct jumps *jumps)
{
	struct instruction *jump = emit(gen, op, a, jumps->last_plus_one);

	jumps->last_plus_one = gen->nr_instructions;
	return jump;
}

void aim_jumps(struct generator *gen, struct jumps jumps, int target)
{
	while (jumps.last_plus_one) {
		int at = jumps.last_plus_one - 1;

		jumps.last_plus_one = gen->function->code[at].b;
		gen->function->code[at].b = target - at;
	}
}

void land_jumps(struct generator *gen, struct jumps jumps)
{
	aim_jumps(gen, jumps, gen->nr_instructions);
}

int take_registers(struct generator *gen, int count)
{
	gen->next_register += count;
	if (gen->function->nr_registers < gen->next_register)
		gen->function->nr_registers = gen->next_register;
	if (gen->next_register > MAX_REGISTERS && !*gen->failed) {
		fprintf(stderr, "[line %d] Error: Too many local variables in function.\n",
			gen->line);
		*gen->failed = true;
	}
	return gen->next_register - count;
}

int capture_index(struct generator *gen, const struct variable *variable)
{
	int count = gen->function->nr_captures;

	for (int i = 0; i < count; i++)
		if (gen->captures[i] == variable)
			return i;
	gen->captures = grow_array(gen->captures, count, sizeof(*gen->captures));
	gen->captures[count] = variable;
	return gen->function->nr_captures++;
}
