/* SPDX-License-Identifier: MIT */
/*
 * A client's socket or a file, with a buffer each way. Output is sent while waiting
 * for input, so the replies to a pipeline leave together.
 */
#ifndef CACHE_CONNECTION_H
#define CACHE_CONNECTION_H

#include "text.h"

/* What is waiting lies from @start to @end. */
struct buffer {
	char *bytes;
	size_t start;
	size_t end;
	size_t capacity;
};

/* Once @error is an errno and not 0, nothing more is read or written. */
struct connection {
	int fd;
	bool is_file;
	int error;
	struct buffer input;
	struct buffer output;
};

static inline struct text buffer_contents(const struct buffer *buffer)
{
	return (struct text){ buffer->bytes + buffer->start, buffer->end - buffer->start };
}

/* Waits for more input, which may move what is there. Returns false if none will come. */
bool connection_read(struct connection *connection);

void connection_write(struct connection *connection, const char *bytes, size_t length);

/* Waits until all output has left. Returns false if any was lost. */
bool connection_flush(struct connection *connection);

/* Flushes a socket first, but not a file, whose writer has to know the outcome. */
void connection_close(struct connection *connection);

#endif /* CACHE_CONNECTION_H */
