// SPDX-License-Identifier: MIT
#include <kgc.h>

#include "commands.h"
#include "gate.h"
#include "save.h"
#include "store.h"

#define ANY		SIZE_MAX
#define WRONG_COUNT	"ERR wrong number of arguments"
#define NO_ROOM		"OOM no room for the value"

struct command {
	const char *name;
	size_t min_args;
	size_t max_args;
	void (*run)(struct connection *client, const struct request *request);
};

static void ping(struct connection *client, const struct request *request)
{
	if (request->count > 1)
		reply_text(client, request->words[1]);
	else
		reply_status(client, "PONG");
}

static void get(struct connection *client, const struct request *request)
{
	struct text value;

	if (store_get(request->words[1], &value))
		reply_text(client, value);
	else
		reply_null(client);
}

static void set(struct connection *client, const struct request *request)
{
	const char *error = request->count % 2 ? NULL : WRONG_COUNT;

	gate_enter();
	for (size_t i = 1; i < request->count && !error; i += 2)
		if (store_set(request->words[i], request->words[i + 1]))
			error = NO_ROOM;
	gate_leave();
	if (error)
		reply_error(client, error);
	else
		reply_status(client, "OK");
}

static void del(struct connection *client, const struct request *request)
{
	long long deleted = 0;

	gate_enter();
	for (size_t i = 1; i < request->count; i++)
		deleted += store_delete(request->words[i]);
	gate_leave();
	reply_number(client, deleted);
}

static void incr(struct connection *client, const struct request *request)
{
	long long result;
	int err;

	gate_enter();
	err = store_increment(request->words[1], &result);
	gate_leave();
	if (err == -ENOMEM)
		reply_error(client, NO_ROOM);
	else if (err)
		reply_error(client, "ERR value is not an integer or out of range");
	else
		reply_number(client, result);
}

static void dbsize(struct connection *client, const struct request *request)
{
	(void)request;
	reply_number(client, store_usage().keys);
}

static void flushall(struct connection *client, const struct request *request)
{
	(void)request;
	gate_enter();
	store_clear();
	gate_leave();
	reply_status(client, "OK");
}

/* Some clients always add SCHEDULE, which only matters to a server with an append-only file. */
static void bgsave(struct connection *client, const struct request *request)
{
	int err;

	if (request->count > 1 && !is_word(request->words[1], "SCHEDULE")) {
		reply_error(client, "ERR syntax error");
		return;
	}
	err = save_start();
	if (err == -ENOENT)
		reply_error(client, "ERR the server was started without --dbfilename");
	else if (err == -EBUSY)
		reply_error(client, "ERR Background save already in progress");
	else if (err)
		reply_error(client, "ERR Background save could not start; see the server's log");
	else
		reply_status(client, "Background saving started");
}

static void lastsave(struct connection *client, const struct request *request)
{
	(void)request;
	reply_number(client, save_status().last_success);
}

/* Gives every section, whichever is asked for. */
static void info(struct connection *client, const struct request *request)
{
	struct store_usage usage = store_usage();
	struct save_status save = save_status();
	struct kgc_stats heap;
	char text[1024];
	size_t length;

	(void)request;
	kgc_stats(&heap);
	length = snprintf(text, sizeof(text),
			  "# Memory\r\nused_memory:%zu\r\nmaxmemory:%zu\r\nevicted_keys:%zu\r\n"
			  "# Persistence\r\nrdb_bgsave_in_progress:%d\r\n"
			  "rdb_last_save_time:%lld\r\nrdb_last_bgsave_status:%s\r\n"
			  "# Stats\r\nlatest_fork_usec:%lld\r\n"
			  "# Heap\r\nkgc_committed:%llu\r\nkgc_returned:%llu\r\n"
			  "kgc_minor_cycles:%llu\r\nkgc_full_cycles:%llu\r\nkgc_members:%llu\r\n"
			  "# Keyspace\r\ndb0:keys=%zu,expires=0\r\n",
			  usage.bytes, usage.max_bytes, usage.evictions, save.in_progress,
			  save.last_success, save.failed ? "err" : "ok", save.fork_us,
			  heap.bytes_committed, heap.bytes_returned, heap.minor_cycles,
			  heap.full_cycles, heap.members, usage.keys);
	reply_text(client, (struct text){ text, length });
}

static const struct command commands[] = {
	{ "GET", 1, 1, get },
	{ "SET", 2, 2, set },
	{ "MSET", 2, ANY, set },
	{ "DEL", 1, ANY, del },
	{ "INCR", 1, 1, incr },
	{ "PING", 0, 1, ping },
	{ "ECHO", 1, 1, ping },
	{ "DBSIZE", 0, 0, dbsize },
	{ "FLUSHALL", 0, 1, flushall },
	{ "BGSAVE", 0, 1, bgsave },
	{ "LASTSAVE", 0, 0, lastsave },
	{ "INFO", 0, ANY, info },
	{ 0 },
};

static const struct command *find_command(struct text name)
{
	for (const struct command *command = commands; command->name; command++)
		if (is_word(name, command->name))
			return command;
	return NULL;
}

void run_command(struct connection *connection, const struct request *request)
{
	size_t count = request->count - 1;
	const struct command *command;

	if (!request->count)
		return;
	command = find_command(request->words[0]);
	if (!command)
		reply_error(connection, "ERR unknown command");
	else if (count < command->min_args || count > command->max_args)
		reply_error(connection, WRONG_COUNT);
	else
		command->run(connection, request);
}
