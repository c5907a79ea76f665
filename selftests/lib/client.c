// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdarg.h>

#include "client.h"

#define BUFFER_BYTES	(256 * KIB)

static FILE *open_stream(int fd, const char *mode)
{
	FILE *stream = fdopen(fd, mode);

	/* The C library ignores the size unless it is given the memory too. */
	CHECK(stream && !setvbuf(stream, malloc(BUFFER_BYTES), _IOFBF, BUFFER_BYTES));
	return stream;
}

bool client_connect(struct client *client, int port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	CHECK(fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		close(fd);
		return false;
	}
	client->in = open_stream(fd, "r");
	client->out = open_stream(dup(fd), "w");
	return true;
}

void client_close(struct client *client)
{
	fclose(client->out);
	fclose(client->in);
}

/* Under emulation, fprintf() would take longer than the server does. */
static void send_size(struct client *client, char mark, size_t size)
{
	char line[24], *end = line + sizeof(line), *at = end;

	*--at = '\n';
	*--at = '\r';
	do {
		*--at = '0' + size % 10;
		size /= 10;
	} while (size);
	*--at = mark;
	fwrite_unlocked(at, 1, end - at, client->out);
}

void send_request(struct client *client, size_t count)
{
	send_size(client, '*', count);
}

void send_word(struct client *client, const void *bytes, size_t length)
{
	send_size(client, '$', length);
	fwrite_unlocked(bytes, 1, length, client->out);
	fwrite_unlocked("\r\n", 1, 2, client->out);
}

void send_string(struct client *client, const char *string)
{
	send_word(client, string, strlen(string));
}

struct reply read_reply(struct client *client)
{
	static __thread size_t capacity;
	static __thread char *text;
	struct reply reply = { .text = "" };
	ssize_t length;

	fflush_unlocked(client->out);
	reply.kind = getc_unlocked(client->in);
	if (reply.kind == EOF)
		return reply;
	length = getline(&text, &capacity, client->in);
	if (reply.kind == '$' || reply.kind == ':')
		reply.number = strtoll(text, NULL, 10);
	if (reply.kind == '$' && reply.number >= 0) {
		length = reply.number + 2;
		if (capacity < (size_t)length) {
			capacity = length;
			text = realloc(text, capacity);
		}
		CHECK(text && fread_unlocked(text, length, 1, client->in) == 1);
	}
	CHECK(length >= 2 && !memcmp(text + length - 2, "\r\n", 2));
	text[length - 2] = '\0';
	reply.text = text;
	return reply;
}

struct reply ask(struct client *client, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(client->out, format, args);
	va_end(args);
	fputs("\r\n", client->out);
	return read_reply(client);
}

uint64_t ask_info(struct client *client, const char *label)
{
	const char *field = strstr(ask(client, "INFO").text, label);

	CHECK(field);
	return strtoull(field + strlen(label), NULL, 10);
}
