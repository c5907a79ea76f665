// SPDX-License-Identifier: MIT
/*
 * Code for statements, functions and classes.
 */
#include <stdlib.h>

#include "error.h"
#include "generator.h"

static void generate_statement(struct generator *gen, const struct node *node);

static void generate_list(struct generator *gen, const struct node *list)
{
	for (; list; list = list->next)
		generate_statement(gen, list);
}

static void generate_return(struct generator *gen, const struct node *value)
{
	int reg = FRAME_THIS;

	if (value)
		reg = generate_anywhere(gen, value);
	else if (!is_initializer(gen->node))
		emit(gen, OP_IMMEDIATE, reg, 0)->immediate = NIL;
	emit(gen, OP_RETURN, reg, 0);
}

/* Functions last as long as the process. */
static void generate_body(struct generator *gen)
{
	const struct node *node = gen->node;

	gen->function = checked(NULL, calloc(1, sizeof(*gen->function)));
	gen->function->name = node->text;
	gen->line = node->line;
	take_registers(gen, FRAME_ARGUMENTS);
	if (node->variable)
		node->variable->reg = FRAME_THIS;
	for (const struct node *parameter = node->left; parameter; parameter = parameter->next) {
		parameter->variable->reg = take_registers(gen, 1);
		if (is_boxed(parameter->variable))
			emit(gen, OP_NEW_BOX, parameter->variable->reg, 0);
		gen->function->arity++;
	}
	generate_list(gen, node->right);
	generate_return(gen, NULL);
	for (int i = 0; i < gen->nr_instructions; i++)
		if (gen->function->code[i].op == OP_CALL)
			gen->function->code[i].d = gen->function->nr_registers;
}

static void generate_closure(struct generator *gen, const struct node *node, int to)
{
	struct generator inner = { .vm = gen->vm, .node = node, .failed = gen->failed };
	int captures;

	generate_body(&inner);
	gen->line = node->line;
	captures = take_registers(gen, inner.function->nr_captures);
	for (int i = 0; i < inner.function->nr_captures; i++)
		copy_variable(gen, inner.captures[i], captures + i);
	emit(gen, OP_CLOSURE, to, captures)->function = inner.function;
	gen->next_register = captures;
	free(inner.captures);
}

static void generate_class(struct generator *gen, const struct node *node, int to)
{
	int superclass = take_registers(gen, 1);
	int closure = take_registers(gen, 1);

	emit(gen, OP_CLASS, to, constant_index(gen->vm, node->text));
	if (node->left) {
		node->variable->reg = superclass;
		generate_into(gen, node->left, superclass);
		emit(gen, OP_INHERIT, to, superclass);
	}
	for (const struct node *method = node->right; method; method = method->next) {
		generate_closure(gen, method, closure);
		emit(gen, OP_METHOD, to, closure)->c = constant_index(gen->vm, method->text);
	}
}

static void generate_initial_value(struct generator *gen, const struct node *node, int to)
{
	if (!node)
		emit(gen, OP_IMMEDIATE, to, 0)->immediate = NIL;
	else if (node->kind == NODE_FUNCTION)
		generate_closure(gen, node, to);
	else if (node->kind == NODE_CLASS)
		generate_class(gen, node, to);
	else
		generate_into(gen, node, to);
}

/* A local's register stays taken until its block ends. */
static void generate_declaration(struct generator *gen, const struct node *node)
{
	struct variable *variable = node->variable;
	int reg = take_registers(gen, 1);

	if (!variable) {
		generate_initial_value(gen, node->left, reg);
		emit(gen, OP_DEFINE_GLOBAL, reg, constant_index(gen->vm, node->text));
		gen->next_register = reg;
		return;
	}
	variable->reg = reg;
	if (is_boxed(variable) && node->left && node->left->kind >= NODE_FUNCTION) {
		/* The box comes first, since the value may capture it. */
		int value = take_registers(gen, 1);

		generate_initial_value(gen, NULL, reg);
		emit(gen, OP_NEW_BOX, reg, 0);
		generate_initial_value(gen, node->left, value);
		emit(gen, OP_SET_BOX, value, reg);
	} else {
		generate_initial_value(gen, node->left, reg);
		if (is_boxed(variable))
			emit(gen, OP_NEW_BOX, reg, 0);
	}
	gen->next_register = reg + 1;
}

static void generate_if(struct generator *gen, const struct node *node)
{
	struct jumps otherwise = { 0 };
	struct jumps done = { 0 };

	generate_branch(gen, node->condition, false, &otherwise);
	generate_statement(gen, node->left);
	if (node->right)
		emit_jump(gen, OP_JUMP, 0, &done);
	land_jumps(gen, otherwise);
	generate_list(gen, node->right);
	land_jumps(gen, done);
}

/* The test is at the bottom, so that a round takes one jump. */
static void generate_loop(struct generator *gen, const struct node *node)
{
	struct jumps to_test = { 0 };
	struct jumps again = { 0 };
	int top;

	emit_jump(gen, OP_JUMP, 0, &to_test);
	top = gen->nr_instructions;
	generate_statement(gen, node->left);
	if (node->right)
		generate_anywhere(gen, node->right);
	land_jumps(gen, to_test);
	if (node->condition)
		generate_branch(gen, node->condition, true, &again);
	else
		emit_jump(gen, OP_JUMP, 0, &again);
	aim_jumps(gen, again, top);
}

static void generate_statement(struct generator *gen, const struct node *node)
{
	int first_free = gen->next_register;

	gen->line = node->line;
	switch (node->kind) {
	case NODE_DECLARE:
		generate_declaration(gen, node);
		return;
	case NODE_BLOCK:
		generate_list(gen, node->left);
		break;
	case NODE_IF:
		generate_if(gen, node);
		break;
	case NODE_LOOP:
		generate_loop(gen, node);
		break;
	case NODE_RETURN:
		generate_return(gen, node->left);
		break;
	case NODE_PRINT:
		emit(gen, OP_PRINT, generate_anywhere(gen, node->left), 0);
		break;
	default:
		generate_anywhere(gen, node->left);
	}
	gen->next_register = first_free;
}

const struct function *compile(struct vm *vm, struct text source)
{
	struct syntax syntax = parse(source);
	bool failed = !syntax.script;
	struct generator gen = { .vm = vm, .node = syntax.script, .failed = &failed };

	if (!failed)
		generate_body(&gen);
	free_syntax(&syntax);
	return failed ? NULL : gen.function;
}
