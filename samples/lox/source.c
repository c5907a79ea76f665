// SPDX-License-Identifier: MIT
/*
 * Reads a script, however its editor saved it.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "error.h"
#include "source.h"

#define UTF8_BOM	"\xef\xbb\xbf"

static void refuse(const char *path, const char *why, int status)
{
	fprintf(stderr, "lox: %s: %s\n", path, why);
	exit(status);
}

/* Does not seek, so that a pipe will do. */
static char *read_all(const char *path, size_t *length)
{
	FILE *file = fopen(path, "rb");
	size_t capacity = BUFSIZ;
	char *bytes = NULL;

	if (!file)
		refuse(path, strerror(errno), EX_IOERR);
	*length = 0;
	do {
		capacity *= 2;
		if (capacity > INT_MAX)
			refuse(path, strerror(EFBIG), EX_IOERR);
		bytes = resize_array(bytes, capacity + 1, 1);
		*length += fread(bytes + *length, 1, capacity - *length, file);
		if (memchr(bytes, '\0', *length))
			refuse(path, "has NUL bytes, as UTF-16 does; save it as UTF-8", EX_DATAERR);
	} while (*length == capacity);
	if (ferror(file))
		refuse(path, strerror(errno), EX_IOERR);
	fclose(file);
	bytes[*length] = '\0';
	return bytes;
}

struct text read_source(const char *path)
{
	size_t length;
	char *bytes = read_all(path, &length);
	const char *from = bytes;
	char *to = bytes;

	if (!strncmp(from, UTF8_BOM, strlen(UTF8_BOM)))
		from += strlen(UTF8_BOM);
	if (!strncmp(from, "#!", 2))
		from += strcspn(from, "\r\n");
	for (; *from; from++) {
		if (*from != '\r')
			*to++ = *from;
		else if (from[1] != '\n')
			*to++ = '\n';
	}
	*to = '\0';
	return (struct text){ bytes, to - bytes };
}
