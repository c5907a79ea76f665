// SPDX-License-Identifier: MIT
/*
 * Statements and declarations, and the scopes that they open.
 */
#include "parser.h"

static struct node *parse_statement(struct parser *parser);

/* Returns the context to put back at the scope's end. */
static struct context open_scope(struct parser *parser)
{
	struct context outside = parser->context;

	parser->context.outer = outside.variables;
	parser->context.is_local = true;
	return outside;
}

static struct node *declare(struct parser *parser, const char *message)
{
	struct token name = expect(parser, TOKEN_NAME, message);
	struct node *node = new_node(parser, NODE_DECLARE, name);
	const struct context *context = &parser->context;

	if (!context->is_local)
		return node;
	for (struct variable *other = context->variables; other != context->outer;
	     other = other->previous) {
		if (text_equal(other->name, name.text)) {
			report(parser, name, "Already a variable with this name in this scope.");
			break;
		}
	}
	node->variable = add_variable(parser, name.text);
	return node;
}

static struct node *define(struct node *declaration, struct node *value)
{
	declaration->left = value;
	if (declaration->variable)
		declaration->variable->ready = true;
	return declaration;
}

static struct variable *add_implicit_variable(struct parser *parser, struct text name)
{
	struct variable *variable = add_variable(parser, name);

	variable->ready = true;
	return variable;
}

static struct node *parse_block_contents(struct parser *parser)
{
	struct node *list = parse_declarations(parser, '}');

	expect(parser, '}', "Expect '}' after block.");
	return list;
}

static struct node *parse_parameters(struct parser *parser)
{
	struct node *list = NULL;
	struct node **link = &list;
	int count = 0;

	expect(parser, '(', "Expect '(' after function name.");
	if (accept(parser, ')'))
		return NULL;
	do {
		if (count++ == MAX_ARGUMENTS)
			report(parser, parser->token, "Can't have more than 255 parameters.");
		*link = define(declare(parser, "Expect parameter name."), NULL);
		link = &(*link)->next;
	} while (accept(parser, ','));
	expect(parser, ')', "Expect ')' after parameters.");
	return list;
}

static struct node *parse_function(struct parser *parser, struct token name, bool is_method)
{
	struct node *node = new_node(parser, NODE_FUNCTION, name);
	struct context outside = open_scope(parser);

	parser->context.function = node;
	if (is_method)
		node->variable = add_implicit_variable(parser, TEXT("this"));
	node->left = parse_parameters(parser);
	expect(parser, '{', "Expect '{' before function body.");
	node->right = parse_block_contents(parser);
	parser->context = outside;
	return node;
}

static struct node *parse_superclass(struct parser *parser, const struct node *class)
{
	struct token name = expect(parser, TOKEN_NAME, "Expect superclass name.");

	if (!text_equal(name.text, class->text))
		return variable_node(parser, name);
	report(parser, name, "A class can't inherit from itself.");
	return NULL;
}

static struct node *parse_class(struct parser *parser, struct token name)
{
	struct node *node = new_node(parser, NODE_CLASS, name);
	struct context outside = open_scope(parser);
	struct node **link = &node->right;

	parser->context.in_class = true;
	parser->context.in_subclass = accept(parser, '<');
	if (parser->context.in_subclass) {
		node->left = parse_superclass(parser, node);
		node->variable = add_implicit_variable(parser, TEXT("super"));
	}
	expect(parser, '{', "Expect '{' before class body.");
	while (!parser->stuck && !looking_at(parser, '}') && !looking_at(parser, TOKEN_END)) {
		*link = parse_function(parser, expect(parser, TOKEN_NAME, "Expect method name."),
				       true);
		link = &(*link)->next;
	}
	expect(parser, '}', "Expect '}' after class body.");
	parser->context = outside;
	return node;
}

static struct node *parse_var(struct parser *parser)
{
	struct node *node = declare(parser, "Expect variable name.");

	define(node, accept(parser, '=') ? parse_expression(parser) : NULL);
	expect(parser, ';', "Expect ';' after variable declaration.");
	return node;
}

static struct node *parse_simple(struct parser *parser, enum node_kind kind, const char *message)
{
	struct node *node = new_node(parser, kind, parser->token);

	node->left = parse_expression(parser);
	expect(parser, ';', message);
	return node;
}

static struct node *parse_expression_statement(struct parser *parser)
{
	return parse_simple(parser, NODE_EXPRESSION, "Expect ';' after expression.");
}

static struct node *parse_return(struct parser *parser)
{
	const struct node *function = parser->context.function;
	struct token keyword = parser->previous;

	if (!function->text.length)
		report(parser, keyword, "Can't return from top-level code.");
	if (accept(parser, ';'))
		return new_node(parser, NODE_RETURN, keyword);
	if (is_initializer(function))
		report(parser, keyword, "Can't return a value from an initializer.");
	return parse_simple(parser, NODE_RETURN, "Expect ';' after return value.");
}

static struct node *parse_block(struct parser *parser)
{
	struct node *node = new_node(parser, NODE_BLOCK, parser->previous);
	struct context outside = open_scope(parser);

	node->left = parse_block_contents(parser);
	parser->context = outside;
	return node;
}

static struct node *parse_guarded(struct parser *parser, enum node_kind kind, const char *message)
{
	struct node *node = new_node(parser, kind, parser->previous);

	expect(parser, '(', message);
	node->condition = parse_expression(parser);
	expect(parser, ')', "Expect ')' after condition.");
	node->left = parse_statement(parser);
	return node;
}

static struct node *parse_if(struct parser *parser)
{
	struct node *node = parse_guarded(parser, NODE_IF, "Expect '(' after 'if'.");

	if (accept(parser, TOKEN_ELSE))
		node->right = parse_statement(parser);
	return node;
}

/* A block of the first clause and then a loop. */
static struct node *parse_for(struct parser *parser)
{
	struct node *block = new_node(parser, NODE_BLOCK, parser->previous);
	struct node *loop = new_node(parser, NODE_LOOP, parser->previous);
	struct context outside = open_scope(parser);
	struct node *first = NULL;

	expect(parser, '(', "Expect '(' after 'for'.");
	if (accept(parser, TOKEN_VAR))
		first = parse_var(parser);
	else if (!accept(parser, ';'))
		first = parse_expression_statement(parser);
	if (!looking_at(parser, ';'))
		loop->condition = parse_expression(parser);
	expect(parser, ';', "Expect ';' after loop condition.");
	if (!looking_at(parser, ')'))
		loop->right = parse_expression(parser);
	expect(parser, ')', "Expect ')' after for clauses.");
	loop->left = parse_statement(parser);

	if (first)
		first->next = loop;
	block->left = first ?: loop;
	parser->context = outside;
	return block;
}

static struct node *parse_statement(struct parser *parser)
{
	struct node *node;

	within_nesting(parser, ++parser->depth);
	if (accept(parser, '{'))
		node = parse_block(parser);
	else if (accept(parser, TOKEN_IF))
		node = parse_if(parser);
	else if (accept(parser, TOKEN_WHILE))
		node = parse_guarded(parser, NODE_LOOP, "Expect '(' after 'while'.");
	else if (accept(parser, TOKEN_FOR))
		node = parse_for(parser);
	else if (accept(parser, TOKEN_RETURN))
		node = parse_return(parser);
	else if (accept(parser, TOKEN_PRINT))
		node = parse_simple(parser, NODE_PRINT, "Expect ';' after value.");
	else if (!parser->stuck)
		node = parse_expression_statement(parser);
	else
		node = new_node(parser, NODE_BLOCK, parser->token);
	parser->depth--;
	return node;
}

static struct node *parse_declaration(struct parser *parser)
{
	struct node *node;

	within_nesting(parser, ++parser->depth);
	if (accept(parser, TOKEN_VAR)) {
		node = parse_var(parser);
	} else if (accept(parser, TOKEN_FUN)) {
		node = declare(parser, "Expect function name.");
		define(node, parse_function(parser, parser->previous, false));
	} else if (accept(parser, TOKEN_CLASS)) {
		node = declare(parser, "Expect class name.");
		define(node, parse_class(parser, parser->previous));
	} else {
		node = parse_statement(parser);
	}
	parser->depth--;
	return node;
}

static bool starts_statement(int kind)
{
	return kind == TOKEN_CLASS || kind == TOKEN_FUN || kind == TOKEN_VAR || kind == TOKEN_FOR ||
	       kind == TOKEN_IF || kind == TOKEN_WHILE || kind == TOKEN_PRINT ||
	       kind == TOKEN_RETURN || kind == TOKEN_END;
}

/* Skips to what looks like the next statement, so that its errors are reported too. */
static void recover(struct parser *parser)
{
	do {
		advance(parser);
	} while (parser->previous.kind != ';' && !starts_statement(parser->token.kind));
	/* At the end of the file, each open block would add an error that says nothing new. */
	parser->stuck = parser->token.kind == TOKEN_END;
}

struct node *parse_declarations(struct parser *parser, int closer)
{
	struct node *list = NULL;
	struct node **link = &list;

	while (!parser->stuck && !looking_at(parser, closer) && !looking_at(parser, TOKEN_END)) {
		*link = parse_declaration(parser);
		link = &(*link)->next;
		if (parser->stuck && !parser->too_deep)
			recover(parser);
	}
	return list;
}
