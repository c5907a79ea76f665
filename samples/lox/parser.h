/* SPDX-License-Identifier: MIT */
/*
 * What the parts of the parser share.
 *
 * After a syntax error the parser is stuck: no token matches and no error is
 * reported, so every rule returns, as far as the innermost list of declarations.
 */
#ifndef LOX_PARSER_H
#define LOX_PARSER_H

#include "syntax.h"

/* What encloses the code being parsed. A construct saves it and puts it back. */
struct context {
	struct variable *variables;	/* in scope, innermost first */
	struct variable *outer;		/* the first of them from outside this block */
	struct node *function;
	bool is_local;
	bool in_class;
	bool in_subclass;
};

struct parser {
	struct lexer lexer;
	struct token previous;
	struct token token;
	struct context context;
	struct allocation *allocations;
	int depth;
	bool failed;
	bool stuck;
	bool too_deep;			/* and so stuck for good */
};

#define MAX_ARGUMENTS	255

/* parser.c */
void report(struct parser *parser, struct token token, const char *message);
void syntax_error(struct parser *parser, const char *message);
bool within_nesting(struct parser *parser, int depth);
void advance(struct parser *parser);
bool looking_at(const struct parser *parser, int kind);
bool accept(struct parser *parser, int kind);
struct token expect(struct parser *parser, int kind, const char *message);
struct node *new_node(struct parser *parser, enum node_kind kind, struct token token);
struct variable *add_variable(struct parser *parser, struct text name);

/* parse_expression.c */
struct node *parse_expression(struct parser *parser);
struct node *variable_node(struct parser *parser, struct token name);

/* parse_statement.c */
struct node *parse_declarations(struct parser *parser, int closer);

#endif /* LOX_PARSER_H */
