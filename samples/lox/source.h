/* SPDX-License-Identifier: MIT */
#ifndef LOX_SOURCE_H
#define LOX_SOURCE_H

#include <stdbool.h>
#include <string.h>

/* A piece of the source, which stays in memory for the whole run. */
struct text {
	const char *start;
	int length;
};

#define TEXT(literal)	((struct text){ literal, sizeof(literal) - 1 })

static inline bool text_equal(struct text a, struct text b)
{
	return a.length == b.length && !memcmp(a.start, b.start, a.length);
}

/* Returns the file with Unix line ends and a NUL after it, or exits with a message. */
struct text read_source(const char *path);

#endif /* LOX_SOURCE_H */
