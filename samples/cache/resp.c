// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "resp.h"

#define MAX_LINE_BYTES		(64 << 10)
#define MAX_REQUEST_BYTES	(16 << 20)
#define MAX_WORDS		(64 << 10)

/* The longest key that INCR can make is saved as a SET, which adds a value to it. */
#define FILE_EXTRA_BYTES	64

static bool refuse(struct connection *connection, const char *message)
{
	reply_error(connection, message);
	return false;
}

static const char *request_start(const struct connection *connection)
{
	return buffer_contents(&connection->input).bytes;
}

static bool await_bytes(struct connection *connection, size_t length)
{
	while (buffer_contents(&connection->input).length < length)
		if (!connection_read(connection))
			return false;
	return true;
}

/* @line has no line ending, and is good until the next read. */
static bool read_line(struct connection *connection, struct request *request, struct text *line)
{
	size_t start = request->length;

	do {
		if (request->length - start == MAX_LINE_BYTES)
			return refuse(connection, "ERR Protocol error: the line is too long");
		if (!await_bytes(connection, ++request->length))
			return false;
	} while (request_start(connection)[request->length - 1] != '\n');

	*line = (struct text){ request_start(connection) + start, request->length - start - 1 };
	if (line->length && line->bytes[line->length - 1] == '\r')
		line->length--;
	return true;
}

static bool add_word(struct connection *connection, struct request *request, size_t offset,
		     size_t length)
{
	if (request->count == request->capacity) {
		size_t capacity = 2 * request->capacity + 4;
		struct text *words = realloc(request->words, capacity * sizeof(*words));
		size_t *offsets = realloc(request->offsets, capacity * sizeof(*offsets));

		request->words = words ? words : request->words;
		request->offsets = offsets ? offsets : request->offsets;
		if (!words || !offsets)
			return refuse(connection, "OOM no memory for the request");
		request->capacity = capacity;
	}
	request->offsets[request->count] = offset;
	request->words[request->count++].length = length;
	return true;
}

/* For a line such as "$5". */
static bool parse_size(struct text line, char mark, long long *size)
{
	return line.length && line.bytes[0] == mark &&
	       parse_number((struct text){ line.bytes + 1, line.length - 1 }, size) && *size >= 0;
}

static bool read_bulk_string(struct connection *connection, struct request *request)
{
	size_t limit = MAX_REQUEST_BYTES + (connection->is_file ? FILE_EXTRA_BYTES : 0);
	struct text line;
	long long length;
	size_t offset;

	if (!read_line(connection, request, &line))
		return false;
	if (!parse_size(line, '$', &length))
		return refuse(connection, "ERR Protocol error: expected $ and a length");
	offset = request->length;
	if (offset + (size_t)length > limit)
		return refuse(connection, "ERR Protocol error: the request is over 16 MiB");

	request->length += length + 2;
	if (!await_bytes(connection, request->length))
		return false;
	if (memcmp(request_start(connection) + offset + length, "\r\n", 2))
		return refuse(connection, "ERR Protocol error: a string is longer than announced");
	return add_word(connection, request, offset, length);
}

static bool read_array(struct connection *connection, struct request *request, struct text line)
{
	long long count;

	if (!parse_size(line, '*', &count))
		return refuse(connection, "ERR Protocol error: expected * and a count");
	if (count > MAX_WORDS)
		return refuse(connection, "ERR Protocol error: too many arguments");
	while (count--)
		if (!read_bulk_string(connection, request))
			return false;
	return true;
}

/* An inline request: words between spaces, as typed into a terminal. */
static bool split_line(struct connection *connection, struct request *request, struct text line)
{
	for (size_t start = 0, end = 0; start < line.length; start = ++end) {
		while (end < line.length && line.bytes[end] != ' ')
			end++;
		if (end > start && !add_word(connection, request, start, end - start))
			return false;
	}
	return true;
}

bool read_request(struct connection *connection, struct request *request)
{
	struct text line;

	connection->input.start += request->length;
	request->length = 0;
	request->count = 0;
	if (!read_line(connection, request, &line))
		return false;
	if (!(line.length && line.bytes[0] == '*' ? read_array(connection, request, line) :
						    split_line(connection, request, line)))
		return false;
	for (size_t i = 0; i < request->count; i++)
		request->words[i].bytes = request_start(connection) + request->offsets[i];
	return true;
}

void free_request(struct request *request)
{
	free(request->words);
	free(request->offsets);
}

static void write_line(struct connection *connection, const char *mark, struct text text)
{
	connection_write(connection, mark, strlen(mark));
	connection_write(connection, text.bytes, text.length);
	connection_write(connection, "\r\n", 2);
}

void write_request(struct connection *connection, const struct text *words, size_t count)
{
	char digits[NUMBER_BYTES];

	write_line(connection, "*", format_number(count, digits));
	for (size_t i = 0; i < count; i++)
		reply_text(connection, words[i]);
}

void reply_status(struct connection *connection, const char *status)
{
	write_line(connection, "+", (struct text){ status, strlen(status) });
}

void reply_error(struct connection *connection, const char *message)
{
	write_line(connection, "-", (struct text){ message, strlen(message) });
}

void reply_number(struct connection *connection, long long number)
{
	char digits[NUMBER_BYTES];

	write_line(connection, ":", format_number(number, digits));
}

void reply_text(struct connection *connection, struct text text)
{
	char digits[NUMBER_BYTES];

	write_line(connection, "$", format_number(text.length, digits));
	write_line(connection, "", text);
}

void reply_null(struct connection *connection)
{
	write_line(connection, "$", (struct text){ "-1", 2 });
}
