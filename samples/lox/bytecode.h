/* SPDX-License-Identifier: MIT */
/*
 * The code of a register machine. It holds no reference to the heap, only
 * indexes into the arrays of &struct vm, and so lives in malloc'd memory.
 *
 * A function's registers are a frame on the value stack. A call builds the start
 * of the callee's frame in the caller's highest registers, so nothing is copied.
 */
#ifndef LOX_BYTECODE_H
#define LOX_BYTECODE_H

#include "source.h"
#include "value.h"

enum frame_layout {
	FRAME_CALL,		/* the caller's OP_CALL, or 0 at the bottom of a stack */
	FRAME_CALLEE,
	FRAME_THIS,
	FRAME_ARGUMENTS,	/* then locals, then temporaries */
};

#define MAX_REGISTERS	UINT16_MAX

/* r[] are the registers. A name is an index into the constants and the globals. */
enum opcode {
	OP_MOVE,			/* r[a] = r[b] */
	OP_IMMEDIATE,			/* r[a] = immediate */
	OP_CONSTANT,			/* r[a] = constant b */
	OP_GET_GLOBAL,			/* r[a] = the global with name b */
	OP_SET_GLOBAL,			/* the reverse */
	OP_DEFINE_GLOBAL,		/* the same, even if it is absent */
	OP_GET_CAPTURE,			/* r[a] = the running closure's capture b */
	OP_NEW_BOX,			/* r[a] = a box that holds r[a] */
	OP_GET_BOX,			/* r[a] = the contents of box r[b] */
	OP_SET_BOX,			/* the reverse */

	OP_GET_PROPERTY,		/* r[a] = r[b].name c, with cache d */
	OP_SET_FIELD,			/* the reverse */
	OP_GET_METHOD,			/* the same, into a frame at r[a] for a call */
	OP_GET_SUPER,			/* that frame's callee = method c of class r[b] */
	OP_BIND,			/* r[a] = the callee and receiver of the frame at r[b] */

	OP_NEGATE,			/* r[a] = -r[b] */
	OP_ADD,				/* r[a] = r[b] + r[c] */
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_ADD_NUMBER,			/* r[a] = r[b] + number */
	OP_SUBTRACT_NUMBER,
	OP_MULTIPLY_NUMBER,
	OP_DIVIDE_NUMBER,

	OP_JUMP,			/* go b instructions on */
	OP_IF_TRUTHY,			/* the same if the test of r[a] comes out as sense */
	OP_IF_EQUAL,			/* r[a] == r[c] */
	OP_IF_LESS,
	OP_IF_AT_MOST,
	OP_IF_EQUAL_IMMEDIATE,		/* r[a] == immediate */
	OP_IF_LESS_NUMBER,		/* r[a] < number */
	OP_IF_AT_MOST_NUMBER,
	OP_IF_GREATER_NUMBER,
	OP_IF_AT_LEAST_NUMBER,

	OP_CALL,			/* r[a] = call the frame at r[b], with c arguments */
					/* and d, for the return, the size of this frame */
	OP_RETURN,			/* r[a] */
	OP_CLOSURE,			/* r[a] = function, with the captures from r[b] on */
	OP_CLASS,			/* r[a] = a class with name b */
	OP_INHERIT,			/* class r[a] takes the methods of r[b] */
	OP_METHOD,			/* class r[a] takes closure r[b] as name c */
	OP_PRINT,			/* r[a] */
};

struct instruction {
	uint8_t op;
	bool sense;
	uint16_t a;
	int32_t b;
	union {
		struct {
			int32_t c;
			int32_t d;
		};
		double number;
		struct value immediate;
		const struct function *function;
	};
};

struct function {
	struct instruction *code;
	int arity;
	int nr_registers;
	int nr_captures;
	int nr_fields;		/* the stores to "this" in it */
	int *lines;		/* one for each instruction */
	struct text name;	/* empty for the script */
};

#endif /* LOX_BYTECODE_H */
