// SPDX-License-Identifier: MIT
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "connection.h"

#define READ_BYTES		(16 << 10)
#define KEPT_BYTES		(64 << 10)

/* A client that leaves more than this unread is not served until it catches up. */
#define MAX_BACKLOG_BYTES	(16 << 20)

/* A file is written in pieces of about this size. */
#define FILE_BACKLOG_BYTES	(32 << 10)

#define LINGER_SECONDS		2

static size_t waiting(const struct buffer *buffer)
{
	return buffer->end - buffer->start;
}

static bool make_room(struct buffer *buffer, size_t length)
{
	size_t capacity = 2 * waiting(buffer) + length + READ_BYTES;
	char *bytes;

	if (buffer->bytes && buffer->capacity - buffer->end >= length)
		return true;
	bytes = malloc(capacity);
	if (!bytes)
		return false;
	if (buffer->bytes)
		memcpy(bytes, buffer->bytes + buffer->start, waiting(buffer));
	free(buffer->bytes);
	*buffer = (struct buffer){ bytes, 0, waiting(buffer), capacity };
	return true;
}

static void rewind_if_empty(struct buffer *buffer)
{
	if (waiting(buffer))
		return;
	buffer->start = 0;
	buffer->end = 0;
	if (buffer->capacity > KEPT_BYTES) {
		free(buffer->bytes);
		*buffer = (struct buffer){ 0 };
	}
}

static void send_some(struct connection *connection, int flags)
{
	struct buffer *output = &connection->output;
	struct text text = buffer_contents(output);
	ssize_t sent = connection->is_file ?
		write(connection->fd, text.bytes, text.length) :
		send(connection->fd, text.bytes, text.length, flags | MSG_NOSIGNAL);

	if (sent >= 0)
		output->start += sent;
	else if (errno != EAGAIN && errno != EINTR)
		connection->error = errno;
	rewind_if_empty(output);
}

static void send_down_to(struct connection *connection, size_t length)
{
	while (waiting(&connection->output) > length && !connection->error)
		send_some(connection, 0);
}

/* A client may send a whole pipeline before it reads, so output must not hold up input. */
static void send_until_readable(struct connection *connection)
{
	struct pollfd ready = { .fd = connection->fd, .events = POLLIN | POLLOUT };

	while (waiting(&connection->output) && !connection->error && !(ready.revents & POLLIN)) {
		send_some(connection, MSG_DONTWAIT);
		if (waiting(&connection->output))
			poll(&ready, 1, -1);
	}
}

bool connection_read(struct connection *connection)
{
	struct buffer *input = &connection->input;
	ssize_t got;

	send_until_readable(connection);
	rewind_if_empty(input);
	if (connection->error)
		return false;
	if (!make_room(input, READ_BYTES)) {
		connection->error = ENOMEM;
		return false;
	}
	do {
		got = read(connection->fd, input->bytes + input->end, input->capacity - input->end);
	} while (got < 0 && errno == EINTR);
	if (got < 0)
		connection->error = errno;
	else
		input->end += got;
	return got > 0;
}

void connection_write(struct connection *connection, const char *bytes, size_t length)
{
	struct buffer *output = &connection->output;

	send_down_to(connection, connection->is_file ? FILE_BACKLOG_BYTES : MAX_BACKLOG_BYTES);
	if (!connection->error && !make_room(output, length))
		connection->error = ENOMEM;
	if (connection->error)
		return;
	memcpy(output->bytes + output->end, bytes, length);
	output->end += length;
}

bool connection_flush(struct connection *connection)
{
	send_down_to(connection, 0);
	return !connection->error;
}

/* Closing with input unread would reset the connection, and lose the last reply. */
static void discard_input(int socket)
{
	struct pollfd ready = { .fd = socket, .events = POLLIN };
	time_t deadline = time(NULL) + LINGER_SECONDS;

	shutdown(socket, SHUT_WR);
	while (time(NULL) <= deadline && poll(&ready, 1, LINGER_SECONDS * 1000) > 0)
		if (recv(socket, NULL, MAX_BACKLOG_BYTES, MSG_TRUNC) <= 0)
			break;
}

void connection_close(struct connection *connection)
{
	if (!connection->is_file) {
		connection_flush(connection);
		discard_input(connection->fd);
	}
	close(connection->fd);
	free(connection->input.bytes);
	free(connection->output.bytes);
}
