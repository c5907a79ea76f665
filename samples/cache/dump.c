// SPDX-License-Identifier: MIT
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "dump.h"
#include "resp.h"
#include "store.h"

struct dump {
	struct connection file;
	size_t keys;
	char trailer[sizeof("end of  keys") + NUMBER_BYTES];
};

static struct text trailer_of(struct dump *dump)
{
	int length = snprintf(dump->trailer, sizeof(dump->trailer), "end of %zu keys", dump->keys);

	return (struct text){ dump->trailer, length };
}

static bool write_key(struct text key, struct text value, void *context)
{
	struct text words[] = { { "SET", 3 }, key, value };
	struct dump *dump = context;

	write_request(&dump->file, words, 3);
	dump->keys++;
	return !dump->file.error;
}

int dump_write(int fd)
{
	struct dump dump = { .file = { .fd = fd, .is_file = true } };
	struct text words[2] = { { "ECHO", 4 } };

	store_walk(write_key, &dump);
	words[1] = trailer_of(&dump);
	write_request(&dump.file, words, 2);
	if (connection_flush(&dump.file) && fsync(fd))
		dump.file.error = errno;
	connection_close(&dump.file);
	return -dump.file.error;
}

static bool is_command(const struct request *request, const char *name, size_t count)
{
	return request->count == count && is_word(request->words[0], name);
}

/* The parser answers bad input with a reply, which for a file stays in the buffer. */
static const char *why_reading_stopped(const struct connection *file)
{
	if (file->error)
		return strerror(file->error);
	return buffer_contents(&file->output).length ? "it is damaged, or is not in RESP" :
						       "it is truncated";
}

/* Returns NULL, or what is wrong. */
static const char *read_keys(struct dump *dump, struct request *request)
{
	struct connection *file = &dump->file;

	for (;; dump->keys++) {
		if (!read_request(file, request))
			return why_reading_stopped(file);
		if (!is_command(request, "SET", 3))
			break;
		if (store_set(request->words[1], request->words[2]))
			return "there is no room for a value";
	}
	if (!is_command(request, "ECHO", 2))
		return "it has a command that BGSAVE does not write";
	if (!is_word(request->words[1], trailer_of(dump).bytes))
		return "its last command gives another number of keys";
	if (buffer_contents(&file->input).length > request->length || connection_read(file))
		return "it goes on after its last command";
	return file->error ? strerror(file->error) : NULL;
}

bool dump_load(const char *path)
{
	struct dump dump = { .file = { .fd = open(path, O_RDONLY), .is_file = true } };
	struct request request = { 0 };
	const char *problem;

	if (dump.file.fd < 0) {
		if (errno == ENOENT)
			return true;
		warn("cannot load %s", path);
		return false;
	}
	problem = read_keys(&dump, &request);
	if (problem)
		warnx("cannot load %s: %s (after %zu keys)", path, problem, dump.keys);
	free_request(&request);
	connection_close(&dump.file);
	return !problem;
}
