// SPDX-License-Identifier: MIT
/*
 * Code for expressions. A local is used in its own register where that is safe.
 * The target of an expression may be a local that it reads, so only the last
 * instruction on each path writes to it.
 */
#include "generator.h"

/* Returns the register that holds the variable's value, or -1. */
static int own_register(const struct generator *gen, const struct variable *variable)
{
	if (variable && variable->function == gen->node && !is_boxed(variable))
		return variable->reg;
	return -1;
}

static void emit_move(struct generator *gen, int to, int from)
{
	if (to != from)
		emit(gen, OP_MOVE, to, from);
}

/* Copies the box, if the variable has one. */
void copy_variable(struct generator *gen, const struct variable *variable, int to)
{
	if (variable->function == gen->node)
		emit_move(gen, to, variable->reg);
	else
		emit(gen, OP_GET_CAPTURE, to, capture_index(gen, variable));
}

static int box_register(struct generator *gen, const struct variable *variable)
{
	int reg = variable->function == gen->node ? variable->reg : take_registers(gen, 1);

	copy_variable(gen, variable, reg);
	return reg;
}

static void generate_variable(struct generator *gen, const struct node *node, int to)
{
	if (!node->variable)
		emit(gen, OP_GET_GLOBAL, to, constant_index(gen->vm, node->text));
	else if (is_boxed(node->variable))
		emit(gen, OP_GET_BOX, to, box_register(gen, node->variable));
	else
		copy_variable(gen, node->variable, to);
}

static int generate_temporary(struct generator *gen, const struct node *node)
{
	int reg = take_registers(gen, 1);

	generate_into(gen, node, reg);
	return reg;
}

/* For the left of two operands. In a + (a = 1), a's own register will not do. */
static int generate_left(struct generator *gen, const struct node *node)
{
	if (node->right->assigns)
		return generate_temporary(gen, node->left);
	return generate_anywhere(gen, node->left);
}

static int generate_assignment(struct generator *gen, const struct node *node)
{
	int reg = own_register(gen, node->variable);

	if (reg >= 0) {
		generate_into(gen, node->left, reg);
		return reg;
	}
	reg = generate_anywhere(gen, node->left);
	gen->line = node->line;
	if (node->variable)
		emit(gen, OP_SET_BOX, reg, box_register(gen, node->variable));
	else
		emit(gen, OP_SET_GLOBAL, reg, constant_index(gen->vm, node->text));
	return reg;
}

static void emit_property(struct generator *gen, enum opcode op, const struct node *node, int a,
			  int object)
{
	struct instruction *instruction;

	gen->line = node->line;
	instruction = emit(gen, op, a, object);
	instruction->c = constant_index(gen->vm, node->text);
	instruction->d = gen->vm->nr_caches++;
}

static int generate_set_field(struct generator *gen, const struct node *node)
{
	int object = generate_left(gen, node);
	int value = generate_anywhere(gen, node->right);

	emit_property(gen, OP_SET_FIELD, node, value, object);
	gen->function->nr_fields += object == FRAME_THIS;
	return value;
}

/* Returns the register that has the value. The caller frees any that this takes. */
int generate_anywhere(struct generator *gen, const struct node *node)
{
	if (node->kind == NODE_ASSIGN)
		return generate_assignment(gen, node);
	if (node->kind == NODE_SET_FIELD)
		return generate_set_field(gen, node);
	if (node->kind == NODE_VARIABLE && own_register(gen, node->variable) >= 0)
		return node->variable->reg;
	return generate_temporary(gen, node);
}

static bool is_number_literal(const struct node *node)
{
	return node->kind == NODE_IMMEDIATE && is_number(node->immediate);
}

static void generate_arithmetic(struct generator *gen, const struct node *node, int to)
{
	static const char in_opcode_order[] = "+-*/";
	int which = strchr(in_opcode_order, node->operator) - in_opcode_order;
	int left = generate_left(gen, node);
	int right;

	if (is_number_literal(node->right)) {
		double number = as_number(node->right->immediate);

		gen->line = node->line;
		emit(gen, OP_ADD_NUMBER + which, to, left)->number = number;
		return;
	}
	right = generate_anywhere(gen, node->right);
	gen->line = node->line;
	emit(gen, OP_ADD + which, to, left)->c = right;
}

/* Takes the start of a frame, and fills in its callee and receiver. */
static int generate_callee(struct generator *gen, const struct node *node)
{
	int frame = take_registers(gen, FRAME_ARGUMENTS);

	if (node->kind == NODE_PROPERTY) {
		emit_property(gen, OP_GET_METHOD, node, frame, generate_anywhere(gen, node->left));
	} else if (node->kind == NODE_SUPER) {
		generate_into(gen, node->right, frame + FRAME_THIS);
		emit_property(gen, OP_GET_SUPER, node, frame, generate_anywhere(gen, node->left));
	} else {
		generate_into(gen, node, frame + FRAME_CALLEE);
	}
	gen->next_register = frame + FRAME_ARGUMENTS;
	return frame;
}

static void generate_call(struct generator *gen, const struct node *node, int to)
{
	int frame = generate_callee(gen, node->left);
	int count = 0;

	for (const struct node *argument = node->right; argument; argument = argument->next) {
		generate_temporary(gen, argument);
		count++;
	}
	gen->line = node->line;
	emit(gen, OP_CALL, to, frame)->c = count;
}

static void generate_logical(struct generator *gen, const struct node *node, int to)
{
	int result = generate_temporary(gen, node->left);
	struct jumps decided = { 0 };

	emit_jump(gen, OP_IF_TRUTHY, result, &decided)->sense = node->operator == TOKEN_OR;
	generate_into(gen, node->right, result);
	land_jumps(gen, decided);
	emit_move(gen, to, result);
}

static void generate_boolean(struct generator *gen, const struct node *node, int to)
{
	struct jumps is_false = { 0 };
	struct jumps done = { 0 };

	generate_branch(gen, node, false, &is_false);
	emit(gen, OP_IMMEDIATE, to, 0)->immediate = TRUE;
	emit_jump(gen, OP_JUMP, 0, &done);
	land_jumps(gen, is_false);
	emit(gen, OP_IMMEDIATE, to, 0)->immediate = FALSE;
	land_jumps(gen, done);
}

void generate_into(struct generator *gen, const struct node *node, int to)
{
	int first_free = gen->next_register;

	gen->line = node->line;
	switch (node->kind) {
	case NODE_IMMEDIATE:
		emit(gen, OP_IMMEDIATE, to, 0)->immediate = node->immediate;
		break;
	case NODE_STRING:
		emit(gen, OP_CONSTANT, to, constant_index(gen->vm, node->text));
		break;
	case NODE_VARIABLE:
		generate_variable(gen, node, to);
		break;
	case NODE_NEGATE:
		emit(gen, OP_NEGATE, to, generate_anywhere(gen, node->left));
		break;
	case NODE_NOT:
	case NODE_COMPARISON:
		generate_boolean(gen, node, to);
		break;
	case NODE_ARITHMETIC:
		generate_arithmetic(gen, node, to);
		break;
	case NODE_LOGICAL:
		generate_logical(gen, node, to);
		break;
	case NODE_CALL:
		generate_call(gen, node, to);
		break;
	case NODE_PROPERTY:
		emit_property(gen, OP_GET_PROPERTY, node, to, generate_anywhere(gen, node->left));
		break;
	case NODE_SUPER:
		emit(gen, OP_BIND, to, generate_callee(gen, node));
		break;
	default:
		emit_move(gen, to, generate_anywhere(gen, node));
	}
	gen->next_register = first_free;
}

struct comparison {
	enum opcode with_register;
	enum opcode with_literal;
	bool swapped;		/* a > b is b < a; with NaNs it is not !(a <= b) */
	bool inverted;
};

static const struct comparison comparisons[] = {
	[TOKEN_EQUAL] = { OP_IF_EQUAL, OP_IF_EQUAL_IMMEDIATE, false, false },
	[TOKEN_NOT_EQUAL] = { OP_IF_EQUAL, OP_IF_EQUAL_IMMEDIATE, false, true },
	['<'] = { OP_IF_LESS, OP_IF_LESS_NUMBER, false, false },
	['>'] = { OP_IF_LESS, OP_IF_GREATER_NUMBER, true, false },
	[TOKEN_AT_MOST] = { OP_IF_AT_MOST, OP_IF_AT_MOST_NUMBER, false, false },
	[TOKEN_AT_LEAST] = { OP_IF_AT_MOST, OP_IF_AT_LEAST_NUMBER, true, false },
};

static struct instruction *emit_comparison(struct generator *gen, const struct node *node,
					   const struct comparison *how, struct jumps *jumps)
{
	bool is_equality = how->with_register == OP_IF_EQUAL;
	int left = generate_left(gen, node);
	struct instruction *jump;
	int right;

	if (is_equality ? node->right->kind == NODE_IMMEDIATE : is_number_literal(node->right)) {
		gen->line = node->line;
		jump = emit_jump(gen, how->with_literal, left, jumps);
		if (is_equality)
			jump->immediate = node->right->immediate;
		else
			jump->number = as_number(node->right->immediate);
		return jump;
	}
	right = generate_anywhere(gen, node->right);
	gen->line = node->line;
	jump = emit_jump(gen, how->with_register, how->swapped ? right : left, jumps);
	jump->c = how->swapped ? left : right;
	return jump;
}

/* Adds to @jumps those that are taken if the truth of @node is @sense. */
void generate_branch(struct generator *gen, const struct node *node, bool sense,
		     struct jumps *jumps)
{
	int first_free = gen->next_register;

	if (node->kind == NODE_NOT) {
		generate_branch(gen, node->left, !sense, jumps);
	} else if (node->kind == NODE_LOGICAL) {
		bool decisive = node->operator == TOKEN_OR;
		struct jumps past = { 0 };

		generate_branch(gen, node->left, decisive, decisive == sense ? jumps : &past);
		generate_branch(gen, node->right, sense, jumps);
		land_jumps(gen, past);
	} else if (node->kind == NODE_COMPARISON) {
		const struct comparison *how = &comparisons[node->operator];

		emit_comparison(gen, node, how, jumps)->sense = sense != how->inverted;
	} else {
		emit_jump(gen, OP_IF_TRUTHY, generate_anywhere(gen, node), jumps)->sense = sense;
	}
	gen->next_register = first_free;
}
