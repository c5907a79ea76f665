// SPDX-License-Identifier: MIT
/*
 * The parser's tokens, errors and memory.
 */
#include <stdio.h>
#include <stdlib.h>

#include "error.h"
#include "parser.h"

struct allocation {
	struct allocation *next;
	uint64_t bytes[];
};

static void *allocate(struct parser *parser, size_t bytes)
{
	struct allocation *allocation = checked(NULL, calloc(1, sizeof(*allocation) + bytes));

	allocation->next = parser->allocations;
	parser->allocations = allocation;
	return allocation->bytes;
}

void free_syntax(struct syntax *syntax)
{
	while (syntax->allocations) {
		struct allocation *allocation = syntax->allocations;

		syntax->allocations = allocation->next;
		free(allocation);
	}
}

struct node *new_node(struct parser *parser, enum node_kind kind, struct token token)
{
	struct node *node = allocate(parser, sizeof(*node));

	node->kind = kind;
	node->operator = token.kind;
	node->line = token.line;
	node->text = token.text;
	return node;
}

struct variable *add_variable(struct parser *parser, struct text name)
{
	struct variable *variable = allocate(parser, sizeof(*variable));

	variable->name = name;
	variable->function = parser->context.function;
	variable->previous = parser->context.variables;
	parser->context.variables = variable;
	return variable;
}

/* For an error after which parsing can go on. */
void report(struct parser *parser, struct token token, const char *message)
{
	if (parser->stuck)
		return;
	parser->failed = true;
	fprintf(stderr, "[line %d] Error", token.line);
	if (token.kind == TOKEN_END)
		fputs(" at end", stderr);
	else if (token.kind != TOKEN_ERROR)
		fprintf(stderr, " at '%.*s'", token.text.length, token.text.start);
	fprintf(stderr, ": %s\n", message);
}

void syntax_error(struct parser *parser, const char *message)
{
	struct token token = parser->token;

	report(parser, token, token.kind == TOKEN_ERROR ? token.text.start : message);
	parser->stuck = true;
}

bool within_nesting(struct parser *parser, int depth)
{
	if (depth > MAX_NESTING) {
		syntax_error(parser, "Too deeply nested.");
		parser->too_deep = true;
	}
	return !parser->stuck;
}

void advance(struct parser *parser)
{
	parser->previous = parser->token;
	parser->token = next_token(&parser->lexer);
}

bool looking_at(const struct parser *parser, int kind)
{
	return !parser->stuck && parser->token.kind == kind;
}

bool accept(struct parser *parser, int kind)
{
	if (!looking_at(parser, kind))
		return false;
	advance(parser);
	return true;
}

struct token expect(struct parser *parser, int kind, const char *message)
{
	struct token token = parser->token;

	if (!accept(parser, kind))
		syntax_error(parser, message);
	return token;
}

struct syntax parse(struct text source)
{
	struct parser parser = { .lexer = { source.start, 1 } };
	struct node *script = new_node(&parser, NODE_FUNCTION, parser.token);

	parser.context.function = script;
	advance(&parser);
	script->right = parse_declarations(&parser, TOKEN_END);
	return (struct syntax){ parser.failed ? NULL : script, parser.allocations };
}
