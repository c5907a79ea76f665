// SPDX-License-Identifier: GPL-2.0
/*
 * samples/cache, through its socket.
 */
#include <sys/socket.h>

#include "cache_server.h"
#include "lib/test.h"

#define MAXMEMORY	(2 * MIB)
#define VALUE_BYTES	2000
#define WRITERS		4

FIXTURE(cache) {
	struct server server;
	struct client client;
};

FIXTURE_SETUP(cache)
{
	ASSERT_TRUE(server_start(&self->server, "--maxmemory", "2mb"));
	ASSERT_TRUE(client_connect(&self->client, self->server.port));
}

FIXTURE_TEARDOWN(cache)
{
	EXPECT_EQ(SIGTERM, server_stop(&self->server));
}

TEST_F(cache, commands)
{
	/* An error need only begin as given. */
	static const char *const dialogue[][2] = {
		{ "PING", "+PONG" }, { "ping  there", "$there" }, { "\r\nECHO a", "$a" },
		{ "GET a", "$-1" }, { "SET a 1", "+OK" }, { "SET a one", "+OK" },
		{ "GET a", "$one" },
		{ "MSET b 2 c 3 b 4", "+OK" }, { "GET b", "$4" }, { "DBSIZE", ":3" },
		{ "INCR b", ":5" }, { "GET b", "$5" }, { "INCR d", ":1" }, { "INCR a", "-ERR" },
		{ "SET d -9223372036854775808", "+OK" }, { "INCR d", ":-9223372036854775807" },
		{ "SET d 9223372036854775807", "+OK" }, { "INCR d", "-ERR" },
		{ "SET d 9223372036854775808", "+OK" }, { "INCR d", "-ERR" },
		{ "SET d 01", "+OK" }, { "INCR d", "-ERR" },
		{ "DEL a a x b", ":2" }, { "GET a", "$-1" }, { "DBSIZE", ":2" },
		{ "GET", "-ERR wrong" }, { "SET a", "-ERR wrong" }, { "MSET a 1 b", "-ERR wrong" },
		{ "GETX a", "-ERR unknown" }, { "GET a", "$-1" },
		{ "BGSAVE", "-ERR the server was started without --dbfilename" },
		{ "FLUSHALL", "+OK" }, { "DBSIZE", ":0" }, { "GET c", "$-1" },
	};
	uint64_t empty = ask_info(&self->client, "used_memory:");

	for (size_t i = 0; i < ARRAY_SIZE(dialogue); i++) {
		EXPECT_TRUE(is(ask(&self->client, "%s", dialogue[i][0]), dialogue[i][1]))
			TH_LOG("to %s", dialogue[i][0]);
	}
	EXPECT_EQ(empty, ask_info(&self->client, "used_memory:"));
	EXPECT_EQ(MAXMEMORY, ask_info(&self->client, "maxmemory:"));
}

TEST_F(cache, any_bytes_in_any_pieces_and_long_pipelines)
{
	static const char request[] = "*3\r\n$3\r\nSET\r\n$3\r\n\0\r\n\r\n$0\r\n\r\n";
	size_t gets = scaled(40, 8);
	struct client *client = &self->client;
	static char value[300 * KIB];
	struct reply reply;

	for (size_t i = 0; i < sizeof(request) - 1; i++) {
		ASSERT_EQ(1, write(fileno(client->out), &request[i], 1));
		sched_yield();
	}
	EXPECT_TRUE(is(read_reply(client), "+OK"));
	send_request(client, 2);
	send_string(client, "GET");
	send_word(client, "\0\r\n", 3);
	EXPECT_TRUE(is(read_reply(client), "$"));

	/* More each way than the sockets hold, all sent before anything is read. */
	for (size_t i = 0; i < sizeof(value); i++)
		value[i] = i * 7 + i / 256;
	for (size_t i = 0; i < gets; i++) {
		send_set(client, "big", value + i, sizeof(value) - i);
		fputs("GET big\r\n", client->out);
	}
	for (size_t i = 0; i < gets; i++) {
		ASSERT_TRUE(is(read_reply(client), "+OK"));
		reply = read_reply(client);
		ASSERT_EQ(sizeof(value) - i, (size_t)reply.number);
		ASSERT_EQ(0, memcmp(reply.text, value + i, reply.number));
	}
}

TEST_F(cache, bad_requests_harm_no_other_client)
{
	static char long_line[70 * KIB], large[MAXMEMORY / 2 + 1];
	const char *const requests[] = {
		"*x", "*-2", "*99999999999999999999", "*65537", "*1\r\n:1", "*1\r\n$-1", "*1\r\n$",
		"*1\r\n$2\r\nPING", "*1\r\n$16777217", "*1\r\n$9223372036854775807", long_line,
	};
	struct client stalled, bad;

	memset(long_line, 'x', sizeof(long_line) - 1);
	EXPECT_TRUE(is(ask(&self->client, "SET kept value"), "+OK"));
	ASSERT_TRUE(client_connect(&stalled, self->server.port));
	fputs("*3\r\n$3\r\nSET\r\n$4\r\nkept\r\n$1000000\r\nnever", stalled.out);
	fflush(stalled.out);

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		ASSERT_TRUE(client_connect(&bad, self->server.port));
		EXPECT_TRUE(is(ask(&bad, "%s", requests[i]), "-ERR Protocol error"));
		EXPECT_EQ(EOF, read_reply(&bad).kind);
		client_close(&bad);
	}
	send_set(&self->client, "large", large, sizeof(large));
	EXPECT_TRUE(is(read_reply(&self->client), "-OOM"));

	shutdown(fileno(stalled.out), SHUT_WR);
	EXPECT_EQ(EOF, read_reply(&stalled).kind);
	EXPECT_TRUE(is(ask(&self->client, "GET kept"), "$value"));
	EXPECT_TRUE(is(ask(&self->client, "DBSIZE"), ":1"));
}

static size_t keys_per_writer(void)
{
	return scaled(1000, 320);
}

static void make_entry(int writer, size_t index, char key[32], char value[VALUE_BYTES])
{
	snprintf(key, 32, "%d:%zu", writer, index);
	memset(value, index, VALUE_BYTES);
	memcpy(value, key, strlen(key));
}

struct writer {
	pthread_t thread;
	struct client client;
	int id;
};

static void *write_keys(void *arg)
{
	struct writer *writer = arg;
	char key[32], value[VALUE_BYTES];

	for (size_t i = 0; i < keys_per_writer(); i++) {
		make_entry(writer->id, i, key, value);
		send_set(&writer->client, key, value, sizeof(value));
		fputs("INCR hot\r\n", writer->client.out);
	}
	for (size_t i = 0; i < 2 * keys_per_writer(); i++)
		CHECK(read_reply(&writer->client).kind == (i % 2 ? ':' : '+'));
	return NULL;
}

/* Checks those of a writer's keys that are left, and counts them by halves of their order. */
static void count_survivors(struct writer *writer, size_t survivors[2])
{
	char key[32], value[VALUE_BYTES];

	for (size_t i = 0; i < keys_per_writer(); i++)
		fprintf(writer->client.out, "GET %d:%zu\r\n", writer->id, i);
	for (size_t i = 0; i < keys_per_writer(); i++) {
		struct reply reply = read_reply(&writer->client);

		if (reply.number < 0)
			continue;
		make_entry(writer->id, i, key, value);
		CHECK(reply.number == VALUE_BYTES && !memcmp(reply.text, value, VALUE_BYTES));
		survivors[i >= keys_per_writer() / 2]++;
	}
}

TEST_F(cache, writers_evict_old_keys_and_lose_no_increment)
{
	size_t total = WRITERS * keys_per_writer(), survivors[2] = {};
	struct writer writers[WRITERS];

	for (int i = 0; i < WRITERS; i++) {
		writers[i].id = i;
		ASSERT_TRUE(client_connect(&writers[i].client, self->server.port));
		writers[i].thread = start_thread(write_keys, &writers[i]);
	}
	for (int i = 0; i < WRITERS; i++)
		join_thread(writers[i].thread);
	for (int i = 0; i < WRITERS; i++)
		count_survivors(&writers[i], survivors);

	EXPECT_EQ(total + 1, (size_t)ask(&self->client, "INCR hot").number);
	EXPECT_GT(survivors[1], survivors[0]);
	EXPECT_GT((survivors[0] + survivors[1]) * VALUE_BYTES, MAXMEMORY / 8 * 7);
	EXPECT_LE(ask_info(&self->client, "used_memory:"), MAXMEMORY);
	EXPECT_EQ(survivors[0] + survivors[1] + 1, ask_info(&self->client, "db0:keys="));
	EXPECT_EQ(total - survivors[0] - survivors[1], ask_info(&self->client, "evicted_keys:"));
}

TEST_HARNESS_MAIN
