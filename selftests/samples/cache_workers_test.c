// SPDX-License-Identifier: GPL-2.0
/*
 * samples/cache with worker processes, which are killed while clients write. For a long run:
 *
 *	KGC_KILLS	how many workers to kill
 */
#include "cache_server.h"
#include "lib/test.h"

#define WORKERS		4
#define CHECKERS	3
#define KEYS		1024
#define VALUE_BYTES	200

#define REDIS_BENCHMARK	"/usr/bin/redis-benchmark"

static struct server server;
static int stopping;

/* Of each key, the version that was acknowledged last. Odd ones are deletions. */
struct checker {
	pthread_t thread;
	int number;
	struct client client;
	long long versions[KEYS];
	int writes;
	int losses;
};

static unsigned long kills(void)
{
	return env_number("KGC_KILLS", scaled(40, 6));
}

static void reconnect(struct checker *checker)
{
	client_close(&checker->client);
	CHECK(client_connect(&checker->client, server.port));
	checker->losses++;
}

static bool has_version(struct checker *checker, int key)
{
	long long version = checker->versions[key];
	struct reply reply;

	while ((reply = ask(&checker->client, "GET %d:%d", checker->number, key)).kind == EOF)
		reconnect(checker);
	CHECK(reply.kind == '$');
	if (version % 2)
		return reply.number == -1;
	return reply.number == VALUE_BYTES && atoll(reply.text) == version;
}

/*
 * A worker is dead before its connections close, so a write that had no answer will not happen
 * later. It is sent again, and the key must then have that version for as long as it is left.
 */
static void write_next_version(struct checker *checker, int key)
{
	long long version = ++checker->versions[key];
	struct client *client = &checker->client;
	struct reply reply;

	for (;;) {
		if (version % 2)
			reply = ask(client, "DEL %d:%d", checker->number, key);
		else
			reply = ask(client, "SET %d:%d %0*lld", checker->number, key, VALUE_BYTES,
				    version);
		if (reply.kind != EOF)
			break;
		reconnect(checker);
	}
	CHECK(reply.kind == (version % 2 ? ':' : '+'));
	raise_count(&checker->writes);
}

/* Filling and emptying the keys in turn keeps the tables resizing. */
static void *check(void *arg)
{
	struct checker *checker = arg;

	CHECK(client_connect(&checker->client, server.port));
	for (int key = 0; key < KEYS; key++)
		checker->versions[key] = -1;
	for (int key = 0; !read_count(&stopping); key = (key + 1) % KEYS) {
		CHECK(has_version(checker, key));
		write_next_version(checker, key);
	}
	for (int key = 0; key < KEYS; key++)
		CHECK(has_version(checker, key));
	client_close(&checker->client);
	return NULL;
}

/* redis-benchmark gives up whenever it loses a connection. */
static void *load(void *unused)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "%s -p %d -c 8 -P 16 -n 20000 -r 20000 -d 1000 -t set,get,incr >/dev/null 2>&1",
		 REDIS_BENCHMARK, server.port);
	while (!read_count(&stopping))
		CHECK(system(command) >= 0);
	return NULL;
}

static pid_t next_worker(void)
{
	const char *number = server_await(&server, "started worker ");

	CHECK(number);
	return atoi(number);
}

static void kill_workers(struct checker *checkers)
{
	pid_t workers[WORKERS];
	uint64_t random = 1;

	for (int i = 0; i < WORKERS; i++)
		workers[i] = next_worker();
	for (unsigned long i = 0; i < kills(); i++) {
		struct checker *checker = &checkers[i % CHECKERS];
		pid_t *victim = &workers[(next_random(&random) >> 16) % WORKERS];

		wait_for_count(&checker->writes,
			       read_count(&checker->writes) + 1 + next_random(&random) % 30);
		CHECK(!kill(*victim, SIGKILL));
		*victim = next_worker();
	}
}

FIXTURE(workers) {
};

FIXTURE_SETUP(workers)
{
}

FIXTURE_TEARDOWN(workers)
{
}

TEST_F_TIMEOUT(workers, lose_no_acknowledged_write_and_no_memory, 200 + kills())
{
	static struct checker checkers[CHECKERS];
	uint64_t empty_bytes, committed;
	bool has_load = !access(REDIS_BENCHMARK, X_OK) && scaled(1, 0);
	struct client client;
	pthread_t loader = 0;

	SKIP_IF_NATIVE("shared heaps");
	ASSERT_TRUE(server_start(&server, "--processes", "4"));
	ASSERT_TRUE(client_connect(&client, server.port));
	empty_bytes = ask_info(&client, "used_memory:");
	committed = ask_info(&client, "kgc_committed:");
	client_close(&client);

	if (has_load)
		loader = start_thread(load, NULL);
	for (int i = 0; i < CHECKERS; i++) {
		checkers[i].number = i;
		checkers[i].thread = start_thread(check, &checkers[i]);
	}
	kill_workers(checkers);
	raise_count(&stopping);
	for (int i = 0; i < CHECKERS; i++) {
		join_thread(checkers[i].thread);
		TH_LOG("%d writes over %d connections", checkers[i].writes, checkers[i].losses + 1);
	}
	if (has_load)
		join_thread(loader);

	ASSERT_TRUE(client_connect(&client, server.port));
	TH_LOG("%lu minor and %lu full cycles", ask_info(&client, "kgc_minor_cycles:"),
	       ask_info(&client, "kgc_full_cycles:"));
	ASSERT_TRUE(is(ask(&client, "FLUSHALL"), "+OK"));
	EXPECT_EQ(empty_bytes, ask_info(&client, "used_memory:"));
	/* An idle heap shrinks by itself. */
	while (ask_info(&client, "kgc_committed:") > committed + MIB)
		sleep(1);
	EXPECT_EQ(1 + WORKERS, ask_info(&client, "kgc_members:"));
	client_close(&client);
	EXPECT_EQ(SIGTERM, server_stop(&server));
}

TEST(workers_need_the_module)
{
	if (!is_native())
		SKIP(return, "the module is loaded");
	EXPECT_FALSE(server_start(&server, "--processes", "2"));
	EXPECT_NE(NULL, strstr(server.line, "needs the module"));
	EXPECT_EQ(1, WEXITSTATUS(server_wait(&server)));
}

TEST_HARNESS_MAIN
