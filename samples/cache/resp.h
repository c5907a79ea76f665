/* SPDX-License-Identifier: MIT */
/*
 * RESP, the protocol of Redis, in its second version.
 */
#ifndef CACHE_RESP_H
#define CACHE_RESP_H

#include "connection.h"

/**
 * struct request - a command and its arguments; starts zeroed, and is reused
 * @words: They lie in the connection's input, until the next request is read.
 * @offsets: Where, since the input may move while the request is incomplete.
 * @count: How many there are; 0 for an empty line.
 * @capacity: How many there is room for.
 * @length: How much of the input they have taken.
 */
struct request {
	struct text *words;
	size_t *offsets;
	size_t count;
	size_t capacity;
	size_t length;
};

/* Returns false at the end of the input, or after it has replied that the input is wrong. */
bool read_request(struct connection *connection, struct request *request);
void free_request(struct request *request);

void write_request(struct connection *connection, const struct text *words, size_t count);

void reply_status(struct connection *connection, const char *status);
void reply_error(struct connection *connection, const char *message);
void reply_number(struct connection *connection, long long number);
void reply_text(struct connection *connection, struct text text);
void reply_null(struct connection *connection);

#endif /* CACHE_RESP_H */
