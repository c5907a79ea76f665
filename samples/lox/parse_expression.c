// SPDX-License-Identifier: MIT
/*
 * Expressions, by precedence climbing. Each rule returns a node, even when stuck.
 */
#include <stdlib.h>

#include "error.h"
#include "parser.h"

enum precedence {
	BINDS_NOT,
	BINDS_OR,
	BINDS_AND,
	BINDS_EQUALITY,
	BINDS_ORDER,
	BINDS_SUM,
	BINDS_PRODUCT,
	BINDS_UNARY,
};

static const struct {
	enum precedence precedence;
	enum node_kind kind;
} infix[TOKEN_WHILE + 1] = {
	[TOKEN_OR] = { BINDS_OR, NODE_LOGICAL },
	[TOKEN_AND] = { BINDS_AND, NODE_LOGICAL },
	[TOKEN_EQUAL] = { BINDS_EQUALITY, NODE_COMPARISON },
	[TOKEN_NOT_EQUAL] = { BINDS_EQUALITY, NODE_COMPARISON },
	['<'] = { BINDS_ORDER, NODE_COMPARISON },
	['>'] = { BINDS_ORDER, NODE_COMPARISON },
	[TOKEN_AT_MOST] = { BINDS_ORDER, NODE_COMPARISON },
	[TOKEN_AT_LEAST] = { BINDS_ORDER, NODE_COMPARISON },
	['+'] = { BINDS_SUM, NODE_ARITHMETIC },
	['-'] = { BINDS_SUM, NODE_ARITHMETIC },
	['*'] = { BINDS_PRODUCT, NODE_ARITHMETIC },
	['/'] = { BINDS_PRODUCT, NODE_ARITHMETIC },
};

/* A chain such as a + b + c is read by a loop, but makes a tree as high as it is long. */
static struct node *adopt(struct parser *parser, struct node *parent, struct node *child)
{
	if (parent->height <= child->height)
		parent->height = child->height + 1;
	parent->assigns |= child->assigns;
	within_nesting(parser, parent->height);
	return child;
}

static struct node *wrap(struct parser *parser, enum node_kind kind, struct token token,
			 struct node *left)
{
	struct node *node = new_node(parser, kind, token);

	node->left = adopt(parser, node, left);
	return node;
}

struct node *variable_node(struct parser *parser, struct token name)
{
	struct node *node = new_node(parser, NODE_VARIABLE, name);
	struct variable *variable = parser->context.variables;

	while (variable && !text_equal(variable->name, name.text))
		variable = variable->previous;
	node->variable = variable;
	if (variable && variable->function != parser->context.function) {
		variable->captured = true;
		/* A function or class that mentions itself is captured before it exists. */
		variable->assigned |= !variable->ready;
	} else if (variable && !variable->ready) {
		report(parser, name, "Can't read local variable in its own initializer.");
	}
	return node;
}

static struct node *immediate_node(struct parser *parser, struct value immediate)
{
	struct node *node = new_node(parser, NODE_IMMEDIATE, parser->previous);

	node->immediate = immediate;
	return node;
}

/* On the source itself strtod() would go on into an exponent, which Lox lacks. */
static struct node *number_node(struct parser *parser, struct text text)
{
	char *digits = checked(NULL, strndup(text.start, text.length));
	double number = strtod(digits, NULL);

	free(digits);
	return immediate_node(parser, number_value(number));
}

static struct node *string_node(struct parser *parser)
{
	struct node *node = new_node(parser, NODE_STRING, parser->previous);

	node->text.start++;
	node->text.length -= 2;
	return node;
}

static struct node *parse_super(struct parser *parser)
{
	struct token keyword = parser->previous;
	struct node *node;

	if (!parser->context.in_class)
		report(parser, keyword, "Can't use 'super' outside of a class.");
	else if (!parser->context.in_subclass)
		report(parser, keyword, "Can't use 'super' in a class with no superclass.");
	expect(parser, '.', "Expect '.' after 'super'.");
	node = new_node(parser, NODE_SUPER,
			expect(parser, TOKEN_NAME, "Expect superclass method name."));
	node->left = variable_node(parser, keyword);
	keyword.text = TEXT("this");
	node->right = variable_node(parser, keyword);
	return node;
}

static struct node *parse_primary(struct parser *parser)
{
	struct node *node;

	if (accept(parser, TOKEN_NAME))
		return variable_node(parser, parser->previous);
	if (accept(parser, TOKEN_NUMBER))
		return number_node(parser, parser->previous.text);
	if (accept(parser, TOKEN_STRING))
		return string_node(parser);
	if (accept(parser, TOKEN_TRUE))
		return immediate_node(parser, TRUE);
	if (accept(parser, TOKEN_FALSE))
		return immediate_node(parser, FALSE);
	if (accept(parser, TOKEN_SUPER))
		return parse_super(parser);
	if (accept(parser, TOKEN_THIS)) {
		if (!parser->context.in_class)
			report(parser, parser->previous, "Can't use 'this' outside of a class.");
		return variable_node(parser, parser->previous);
	}
	if (accept(parser, '(')) {
		node = parse_expression(parser);
		expect(parser, ')', "Expect ')' after expression.");
		return node;
	}
	expect(parser, TOKEN_NIL, "Expect expression.");
	return immediate_node(parser, NIL);
}

static struct node *parse_call(struct parser *parser, struct node *callee)
{
	struct node *call = wrap(parser, NODE_CALL, parser->previous, callee);
	struct node **link = &call->right;
	int count = 0;

	if (accept(parser, ')'))
		return call;
	do {
		if (count++ == MAX_ARGUMENTS)
			report(parser, parser->token, "Can't have more than 255 arguments.");
		*link = adopt(parser, call, parse_expression(parser));
		link = &(*link)->next;
	} while (accept(parser, ','));
	expect(parser, ')', "Expect ')' after arguments.");
	return call;
}

static struct node *parse_postfix(struct parser *parser)
{
	struct node *node = parse_primary(parser);

	for (;;) {
		if (accept(parser, '('))
			node = parse_call(parser, node);
		else if (accept(parser, '.'))
			node = wrap(parser, NODE_PROPERTY,
				    expect(parser, TOKEN_NAME, "Expect property name after '.'."),
				    node);
		else
			return node;
	}
}

/* Takes the operators that bind at least as tightly as @weakest. */
static struct node *parse_operators(struct parser *parser, enum precedence weakest)
{
	struct token token = parser->token;
	struct node *node;

	within_nesting(parser, ++parser->depth);
	if (accept(parser, '-') || accept(parser, '!'))
		node = wrap(parser, token.kind == '-' ? NODE_NEGATE : NODE_NOT, token,
			    parse_operators(parser, BINDS_UNARY));
	else
		node = parse_postfix(parser);

	while (!parser->stuck && infix[parser->token.kind].precedence >= weakest) {
		token = parser->token;
		advance(parser);
		node = wrap(parser, infix[token.kind].kind, token, node);
		node->right = adopt(parser, node,
				    parse_operators(parser, infix[token.kind].precedence + 1));
	}
	parser->depth--;
	return node;
}

struct node *parse_expression(struct parser *parser)
{
	struct node *node = parse_operators(parser, BINDS_OR);
	/* Rules out "this" and anything in parentheses. */
	bool ends_in_name = parser->previous.kind == TOKEN_NAME;
	struct node *value;

	if (!looking_at(parser, '='))
		return node;
	if (!ends_in_name || (node->kind != NODE_VARIABLE && node->kind != NODE_PROPERTY))
		report(parser, parser->token, "Invalid assignment target.");
	advance(parser);
	parser->depth++;
	value = adopt(parser, node, parse_expression(parser));
	parser->depth--;

	if (node->kind == NODE_PROPERTY) {
		node->kind = NODE_SET_FIELD;
		node->right = value;
	} else {
		node->kind = NODE_ASSIGN;
		node->left = value;
	}
	if (node->variable) {
		node->variable->assigned = true;
		node->assigns = true;
	}
	return node;
}
