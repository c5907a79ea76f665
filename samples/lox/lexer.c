// SPDX-License-Identifier: MIT
#include "lexer.h"

#define DIGITS		"0123456789"
#define NAME_BYTES	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define NO_BREAK_SPACE	"\xc2\xa0"

/* In the order of &enum token_kind. */
static const char *const keywords[] = {
	"and", "class", "else", "false", "for", "fun", "if", "nil",
	"or", "print", "return", "super", "this", "true", "var", "while",
};

/* The first characters of the operators that end in an equals sign, likewise. */
static const char comparisons[] = "=!<>";

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static void skip_blanks(struct lexer *lexer)
{
	for (;;) {
		const char *at = lexer->next;

		if (starts_with(at, "//"))
			lexer->next += strcspn(at, "\n");
		else if (starts_with(at, NO_BREAK_SPACE))	/* pasted from a web page */
			lexer->next += strlen(NO_BREAK_SPACE);
		else if (*at && strchr(" \t\n\f\v", *at))
			lexer->line += *lexer->next++ == '\n';
		else
			return;
	}
}

static struct token take(struct lexer *lexer, int kind, size_t length)
{
	struct token token = { kind, lexer->line, { lexer->next, length } };

	lexer->next += length;
	return token;
}

static struct token take_error(struct lexer *lexer, size_t length, struct text message)
{
	struct token token = take(lexer, TOKEN_ERROR, length);

	token.text = message;
	return token;
}

static struct token take_number(struct lexer *lexer)
{
	size_t length = strspn(lexer->next, DIGITS);
	size_t fraction = lexer->next[length] == '.' ? strspn(lexer->next + length + 1, DIGITS) : 0;

	return take(lexer, TOKEN_NUMBER, fraction ? length + 1 + fraction : length);
}

static struct token take_name(struct lexer *lexer)
{
	struct token token = take(lexer, TOKEN_NAME, strspn(lexer->next, NAME_BYTES));

	for (int kind = TOKEN_AND; kind <= TOKEN_WHILE; kind++) {
		const char *keyword = keywords[kind - TOKEN_AND];

		if (text_equal(token.text, (struct text){ keyword, strlen(keyword) }))
			token.kind = kind;
	}
	return token;
}

static struct token take_string(struct lexer *lexer)
{
	const char *start = lexer->next;
	size_t length = 1 + strcspn(start + 1, "\"");
	struct token token;

	if (start[length])
		token = take(lexer, TOKEN_STRING, length + 1);
	else
		token = take_error(lexer, length, TEXT("Unterminated string."));
	for (size_t i = 0; i < length; i++)
		lexer->line += start[i] == '\n';
	return token;
}

static struct token take_stray(struct lexer *lexer)
{
	size_t length = 0;

	while (lexer->next[length] & 0x80)
		length++;
	if (!length)
		return take_error(lexer, 1, TEXT("Unexpected character."));
	return take_error(lexer, length,
			  TEXT("Unexpected character: non-ASCII outside a string."));
}

struct token next_token(struct lexer *lexer)
{
	const char *comparison;
	char first;

	skip_blanks(lexer);
	first = *lexer->next;
	if (!first)
		return take(lexer, TOKEN_END, 0);
	if (strchr(DIGITS, first))
		return take_number(lexer);
	if (strchr(NAME_BYTES, first))
		return take_name(lexer);
	if (first == '"')
		return take_string(lexer);
	comparison = strchr(comparisons, first);
	if (comparison && lexer->next[1] == '=')
		return take(lexer, TOKEN_EQUAL + (comparison - comparisons), 2);
	if (comparison || strchr("(){},.;+-*/", first))
		return take(lexer, first, 1);
	return take_stray(lexer);
}
