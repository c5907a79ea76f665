/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A client for samples/cache and for Redis, on loopback. These abort if the server
 * breaks the protocol.
 */
#ifndef SELFTESTS_CLIENT_H
#define SELFTESTS_CLIENT_H

#include "support.h"

/* Requests wait in @out until a reply is read. */
struct client {
	FILE *in;
	FILE *out;
};

/**
 * struct reply - one that is not an array
 * @kind: Its first character, or EOF if the server has closed the connection.
 * @number: An integer, or the length of a bulk string, which is -1 for null.
 * @text: A bulk string or the rest of the line, with a NUL. Good until the thread
 *	reads another reply.
 */
struct reply {
	int kind;
	long long number;
	const char *text;
};

/* Returns false if nothing listens on @port. */
bool client_connect(struct client *client, int port);
void client_close(struct client *client);

/* Begins a request of @count words, which send_word() then adds. */
void send_request(struct client *client, size_t count);
void send_word(struct client *client, const void *bytes, size_t length);
void send_string(struct client *client, const char *string);

struct reply read_reply(struct client *client);

/* Sends a line as an inline request, and reads the reply. */
__attribute__((format(printf, 2, 3))) struct reply ask(struct client *client, const char *format,
						       ...);

/* The number after @label in the reply to INFO. */
uint64_t ask_info(struct client *client, const char *label);

#endif /* SELFTESTS_CLIENT_H */
