/* SPDX-License-Identifier: MIT */
/*
 * Strings of any bytes, and the numbers that they may spell.
 */
#ifndef CACHE_TEXT_H
#define CACHE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#define NUMBER_BYTES	sizeof("-9223372036854775808")

struct text {
	const char *bytes;
	size_t length;
};

/* Compares with a word of the protocol, in which case does not matter. */
bool is_word(struct text text, const char *word);

/* Accepts only what format_number() writes: no plus sign, spaces or leading zeros. */
bool parse_number(struct text text, long long *number);
struct text format_number(long long number, char digits[NUMBER_BYTES]);

#endif /* CACHE_TEXT_H */
