/* SPDX-License-Identifier: MIT */
#ifndef LOX_LEXER_H
#define LOX_LEXER_H

#include "source.h"

/* A token of one character is that character, and the rest are numbered after them. */
enum token_kind {
	TOKEN_END = 0,
	TOKEN_EQUAL = 128,
	TOKEN_NOT_EQUAL,
	TOKEN_AT_MOST,
	TOKEN_AT_LEAST,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_ERROR,		/* its text is the message */

	TOKEN_AND,
	TOKEN_CLASS,
	TOKEN_ELSE,
	TOKEN_FALSE,
	TOKEN_FOR,
	TOKEN_FUN,
	TOKEN_IF,
	TOKEN_NIL,
	TOKEN_OR,
	TOKEN_PRINT,
	TOKEN_RETURN,
	TOKEN_SUPER,
	TOKEN_THIS,
	TOKEN_TRUE,
	TOKEN_VAR,
	TOKEN_WHILE,
};

struct token {
	int kind;
	int line;
	struct text text;
};

struct lexer {
	const char *next;
	int line;
};

struct token next_token(struct lexer *lexer);

#endif /* LOX_LEXER_H */
