// SPDX-License-Identifier: MIT
#include <string.h>
#include <strings.h>

#include "text.h"

bool is_word(struct text text, const char *word)
{
	return strlen(word) == text.length && !strncasecmp(word, text.bytes, text.length);
}

bool parse_number(struct text text, long long *number)
{
	bool negative = text.length && text.bytes[0] == '-';
	size_t at = negative;

	if (at == text.length || (text.bytes[at] == '0' && text.length > 1))
		return false;
	for (*number = 0; at < text.length; at++) {
		int digit = text.bytes[at] - '0';

		if (digit < 0 || digit > 9 || __builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, negative ? -digit : digit, number))
			return false;
	}
	return true;
}

struct text format_number(long long number, char digits[NUMBER_BYTES])
{
	unsigned long long left = number;
	size_t at = NUMBER_BYTES;

	if (number < 0)
		left = -left;
	do {
		digits[--at] = '0' + left % 10;
		left /= 10;
	} while (left);
	if (number < 0)
		digits[--at] = '-';
	return (struct text){ digits + at, NUMBER_BYTES - at };
}
