// SPDX-License-Identifier: GPL-2.0
/*
 * usage: server evict|delete|save=KEYS PORT COMMAND...
 *
 * Start a server, load it, time requests while its memory settles or while it saves,
 * and then check every key. Requests are batched, or emulation would spend its time in TCP.
 */
#include <poll.h>

#include "lib/client.h"
#include "sampler.h"

#define SMALL_KEYS	700000
#define SMALL_BYTES	240
#define LARGE_KEYS	170000
#define LARGE_BYTES	492
#define KEY_BYTES	10
#define MOST_KEYS	1000000	/* that KEY_BYTES can tell apart */
#define BATCH		500

#define PROBE_US	5000

/* Memory has settled when it has fallen by under a hundredth in this long. */
#define SETTLED_SECONDS	10
#define MOST_SECONDS	40

/* A server gets this long between its load and a save, which it is asked about this often. */
#define REST_SECONDS	5
#define PROBES_PER_INFO	10

static struct client client;
static char noise[65536 + LARGE_BYTES];

static size_t value_bytes(size_t index)
{
	return index < SMALL_KEYS ? SMALL_BYTES : LARGE_BYTES;
}

static const char *value_of(size_t index)
{
	return noise + index % 65521;
}

static bool is_deleted(size_t index)
{
	return (index * 0x9e3779b97f4a7c15 >> 32) * 0xbf58476d1ce4e5b9 / 16 % 1000 >= 100;
}

static void send_key(size_t index)
{
	char key[KEY_BYTES] = "key:";

	for (int at = KEY_BYTES - 1; at >= 4; at--, index /= 10)
		key[at] = '0' + index % 10;
	send_word(&client, key, KEY_BYTES);
}

static void insert(size_t keys)
{
	for (size_t first = 0; first < keys; first += BATCH) {
		send_request(&client, 1 + 2 * BATCH);
		send_string(&client, "MSET");
		for (size_t i = first; i < first + BATCH; i++) {
			send_key(i);
			send_word(&client, value_of(i), value_bytes(i));
		}
		/* One batch is always on its way. */
		CHECK(!first || read_reply(&client).kind == '+');
	}
	CHECK(read_reply(&client).kind == '+');
}

static void delete_most(size_t keys)
{
	for (size_t first = 0; first < keys; first += BATCH) {
		long long count = 0;

		for (size_t i = first; i < first + BATCH; i++)
			count += is_deleted(i);
		send_request(&client, 1 + count);
		send_string(&client, "DEL");
		for (size_t i = first; i < first + BATCH; i++)
			if (is_deleted(i))
				send_key(i);
		CHECK(read_reply(&client).number == count);
	}
}

static void send_get(size_t index)
{
	send_request(&client, 2);
	send_string(&client, "GET");
	send_key(index);
}

/* Returns the size of the value, or 0 if the key has gone. */
static size_t check_reply(size_t index)
{
	struct reply reply = read_reply(&client);

	CHECK(reply.kind == '$');
	if (reply.number < 0)
		return 0;
	CHECK((size_t)reply.number == value_bytes(index));
	CHECK(!memcmp(reply.text, value_of(index), reply.number));
	return reply.number;
}

static void probe_for_a_second(size_t keys, bool deleted)
{
	static uint64_t state;

	for (double end = seconds() + 1, sent; (sent = seconds()) < end;) {
		size_t index = next_random(&state) % keys;

		if (deleted && is_deleted(index))
			continue;
		send_get(index);
		check_reply(index);
		printf("latency %.2f %.6f\n", sent, seconds() - sent);
		usleep(PROBE_US);
	}
}

static void watch(size_t keys, bool deleted)
{
	size_t level = subject_memory();

	printf("quiet %.2f\n", seconds());
	for (int all = 0, still = 0; all < MOST_SECONDS && still < SETTLED_SECONDS; all++) {
		probe_for_a_second(keys, deleted);
		still++;
		if (subject_memory() < level - level / 100) {
			level = subject_memory();
			still = 0;
		}
	}
	printf("final %.2f %zu\n", seconds(), subject_memory());
}

/* The SET stores the value that the key already has, so that it can still be checked. */
static void probe_set_and_get(size_t keys)
{
	static uint64_t state;
	size_t index = next_random(&state) % keys;
	double sent = seconds();

	send_request(&client, 3);
	send_string(&client, "SET");
	send_key(index);
	send_word(&client, value_of(index), value_bytes(index));
	CHECK(read_reply(&client).kind == '+');
	printf("latency %.2f %.6f\n", sent, seconds() - sent);

	index = next_random(&state) % keys;
	sent = seconds();
	send_get(index);
	CHECK(check_reply(index));
	printf("latency %.2f %.6f\n", sent, seconds() - sent);
	usleep(PROBE_US);
}

/* BGSAVE has a connection of its own, so that the probes also meet the fork. */
static void watch_save(size_t keys, int port)
{
	struct pollfd answered = { .events = POLLIN };
	struct client control;

	CHECK(client_connect(&control, port));
	answered.fd = fileno(control.in);
	sleep(REST_SECONDS);
	printf("before %zu\nquiet %.2f\n", subject_memory(), seconds());
	fputs("BGSAVE\r\n", control.out);
	fflush(control.out);
	do {
		probe_set_and_get(keys);
	} while (!poll(&answered, 1, 0));
	CHECK(read_reply(&control).kind == '+');
	do {
		for (int i = 0; i < PROBES_PER_INFO; i++)
			probe_set_and_get(keys);
	} while (ask_info(&control, "rdb_bgsave_in_progress:"));
	printf("final %.2f %zu\n", seconds(), subject_memory());
	CHECK(strstr(ask(&control, "INFO").text, "rdb_last_bgsave_status:ok"));
	printf("fork %.6f\n", ask_info(&control, "latest_fork_usec:") / 1e6);
}

/* DBSIZE shows that there are no keys besides those found. */
static void check_keys(size_t keys, bool deleted)
{
	size_t found = 0, live = 0;

	for (size_t first = 0; first < keys; first += BATCH) {
		for (size_t i = first; i < first + BATCH; i++)
			if (!deleted || !is_deleted(i))
				send_get(i);
		for (size_t i = first; i < first + BATCH; i++) {
			size_t bytes = deleted && is_deleted(i) ? 0 : check_reply(i);

			CHECK(bytes || !deleted || is_deleted(i));
			found += !!bytes;
			live += bytes ? KEY_BYTES + bytes : 0;
		}
	}
	CHECK((size_t)ask(&client, "DBSIZE").number == found);
	printf("keys %zu\nlive %zu\n", found, live);
}

int main(int argc, char **argv)
{
	bool deleting = argc > 3 && !strcmp(argv[1], "delete");
	bool saving = argc > 3 && !strncmp(argv[1], "save=", strlen("save="));
	size_t keys = SMALL_KEYS + (deleting ? 0 : LARGE_KEYS);
	uint64_t state = 1;

	if (saving)
		keys = atol(argv[1] + strlen("save=")) / BATCH * BATCH;
	CHECK(argc > 3 && keys && keys <= MOST_KEYS);
	if (start_subject()) {
		CHECK(freopen("/dev/null", "w", stdout));
		CHECK(!execv(argv[3], argv + 3));
	}
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = next_random(&state) >> 24;
	while (!client_connect(&client, atoi(argv[2]))) {
		CHECK(seconds() < MOST_SECONDS);
		usleep(10000);
	}
	/* The cache has no such command, and a Redis built on the system's jemalloc refuses. */
	if (!saving)
		printf("defrag %d\n", ask(&client, "CONFIG SET activedefrag yes").kind == '+');

	insert(keys);
	if (deleting)
		delete_most(keys);
	if (saving)
		watch_save(keys, atoi(argv[2]));
	else
		watch(keys, deleting);
	check_keys(keys, deleting);
	end_subject();
	return 0;
}
