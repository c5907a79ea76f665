/* SPDX-License-Identifier: MIT */
/*
 * A client's socket, with a buffer each way. Output is sent while waiting for
 * input, so the replies to a pipeline leave together.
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

struct connection {
	int socket;
	bool broken;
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

/* Sends what is left first. */
void connection_close(struct connection *connection);

#endif /* CACHE_CONNECTION_H */
