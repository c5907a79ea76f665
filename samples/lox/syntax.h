/* SPDX-License-Identifier: MIT */
/*
 * The syntax tree, with every local already resolved. It is in malloc'd memory,
 * and refers to the source but never to the heap.
 */
#ifndef LOX_SYNTAX_H
#define LOX_SYNTAX_H

#include "lexer.h"
#include "value.h"

/* Bounds the recursion of everything that builds or walks the tree. */
#define MAX_NESTING	4000

struct variable {
	struct text name;
	struct variable *previous;	/* in scope at its declaration */
	const struct node *function;	/* whose frame it lives in */
	bool ready;			/* its declaration has ended */
	bool captured;
	bool assigned;			/* perhaps after a closure has captured it */
	int reg;			/* chosen by the code generator */
};

/* A name with no variable is a global. A list is linked through next. */
enum node_kind {
	NODE_IMMEDIATE,		/* immediate */
	NODE_STRING,		/* text */
	NODE_VARIABLE,		/* text, variable; also "this" */
	NODE_ASSIGN,		/* text, variable = left */
	NODE_NEGATE,		/* -left */
	NODE_NOT,		/* !left */
	NODE_ARITHMETIC,	/* left operator right */
	NODE_COMPARISON,
	NODE_LOGICAL,
	NODE_CALL,		/* left(the list right) */
	NODE_PROPERTY,		/* left.text */
	NODE_SET_FIELD,		/* left.text = right */
	NODE_SUPER,		/* the method text of class left, for the receiver right */

	NODE_EXPRESSION,	/* left; */
	NODE_PRINT,		/* print left; */
	NODE_RETURN,		/* return left; */
	NODE_BLOCK,		/* the list left */
	NODE_IF,		/* if (condition) left else right */
	NODE_LOOP,		/* for (; condition; right) left */
	NODE_DECLARE,		/* text, variable = left, which may be one of the next two */
	NODE_FUNCTION,		/* text(the list left) { the list right }; variable is "this" */
	NODE_CLASS,		/* text < left { the list right }; variable is "super" */
};

struct node {
	enum node_kind kind;
	int operator;		/* a kind of token */
	int line;
	int height;		/* of an expression */
	bool assigns;		/* it or a part of it assigns to a local */
	struct node *left;
	struct node *right;
	struct node *condition;
	struct node *next;
	struct variable *variable;
	struct text text;
	struct value immediate;
};

static inline bool is_initializer(const struct node *function)
{
	return function->variable && text_equal(function->text, TEXT("init"));
}

struct syntax {
	struct node *script;	/* a NODE_FUNCTION, or NULL if errors were printed */
	struct allocation *allocations;
};

struct syntax parse(struct text source);
void free_syntax(struct syntax *syntax);

#endif /* LOX_SYNTAX_H */
