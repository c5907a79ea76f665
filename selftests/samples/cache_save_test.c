// SPDX-License-Identifier: GPL-2.0
/*
 * BGSAVE in samples/cache, and the file that it writes. To hold a save half done, a case
 * puts a FIFO where the temporary file will be.
 */
#include <dirent.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "cache_server.h"
#include "lib/test.h"

/* Together the values are more than a FIFO holds, even with pages of 64 KiB. */
#define KEYS		300
#define LARGE_BYTES	(1200 * KIB)

#define WRITERS		3
#define GROUP_KEYS	3000

/* Debian's package redis-server would start a service. Its program is this, by another name. */
#define REDIS_SERVER	"/usr/bin/redis-check-rdb"
#define REDIS_CLI	"/usr/bin/redis-cli"

#define SET_A		"*3\r\n$3\r\nSET\r\n$1\r\na\r\n$1\r\n1\r\n"
#define END_OF_ONE	"*2\r\n$4\r\nECHO\r\n$13\r\nend of 1 keys\r\n"

static char directory[32], file[64], temporary[96], noise[LARGE_BYTES + KEYS];
static struct server server;
static struct client client;

static void start(void)
{
	CHECK(server_start(&server, "--dbfilename", file) && client_connect(&client, server.port));
	snprintf(temporary, sizeof(temporary), "%s.%d.tmp", file, server.pid);
}

static void stop(void)
{
	client_close(&client);
	CHECK(server_stop(&server) == SIGTERM);
}

static void restart(void)
{
	stop();
	start();
}

FIXTURE(save) {};

FIXTURE_SETUP(save)
{
	uint64_t state = 1;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = next_random(&state) >> 24;
	snprintf(directory, sizeof(directory), "/tmp/cache_save.XXXXXX");
	ASSERT_TRUE(mkdtemp(directory));
	snprintf(file, sizeof(file), "%s/dump", directory);
	start();
}

FIXTURE_TEARDOWN(save)
{
	if (server.pid)
		stop();
	unlink(file);
	EXPECT_EQ(0, rmdir(directory))
		TH_LOG("a file was left in %s", directory);
}

/* The first key and its value are empty, and the others have line ends and NULs. */
static void send_key(struct client *to, size_t index)
{
	char key[] = { '\r', '\n', 0, index, index >> 8 };

	send_word(to, key, index ? sizeof(key) : 0);
}

static size_t value_bytes(size_t index)
{
	return index == 1 ? LARGE_BYTES : index;
}

static void fill(void)
{
	for (size_t i = 0; i < KEYS; i++) {
		send_request(&client, 3);
		send_string(&client, "SET");
		send_key(&client, i);
		send_word(&client, noise + i, value_bytes(i));
	}
	for (size_t i = 0; i < KEYS; i++)
		CHECK(is(read_reply(&client), "+OK"));
}

static bool is_filled(struct client *peer)
{
	for (size_t i = 0; i < KEYS; i++) {
		struct reply reply;

		send_request(peer, 2);
		send_string(peer, "GET");
		send_key(peer, i);
		reply = read_reply(peer);
		if (reply.kind != '$' || (size_t)reply.number != value_bytes(i) ||
		    memcmp(reply.text, noise + i, reply.number))
			return false;
	}
	return ask(peer, "DBSIZE").number == KEYS;
}

/* Returns the child. */
static pid_t begin_save(void)
{
	const char *child;

	CHECK(is(ask(&client, "BGSAVE"), "+Background saving started"));
	child = server_await(&server, "saving in process ");
	CHECK(child && atoi(child) > 0);
	return atoi(child);
}

/* The log names the file when a save ends. Returns whether INFO says that it succeeded. */
static bool end_save(void)
{
	CHECK(server_await(&server, file) && !ask_info(&client, "rdb_bgsave_in_progress:"));
	return strstr(ask(&client, "INFO").text, "rdb_last_bgsave_status:ok\r\n");
}

static bool save(void)
{
	begin_save();
	return end_save();
}

/* Returns the FIFO, once the child has opened it. */
static FILE *begin_held_save(pid_t *child)
{
	FILE *fifo;

	CHECK(!mkfifo(temporary, 0600));
	*child = begin_save();
	fifo = fopen(temporary, "re");
	CHECK(fifo);
	return fifo;
}

static void write_file(const char *bytes, size_t length)
{
	FILE *stream = fopen(file, "w");

	CHECK(stream && fwrite(bytes, 1, length, stream) == length && !fclose(stream));
}

static bool is_refused(const char *path, const char *why)
{
	if (server_start(&server, "--dbfilename", path)) {
		server_stop(&server);
		return false;
	}
	if (server_wait(&server) == 1 << 8 && strstr(server.line, why))
		return true;
	fprintf(stderr, "# expected \"%s\", got %s", why, server.line);
	return false;
}

TEST_F(save, a_restart_finds_what_was_saved)
{
	fill();
	ASSERT_TRUE(save());
	EXPECT_EQ(ask_info(&client, "rdb_last_save_time:"),
		  (size_t)ask(&client, "LASTSAVE").number);
	EXPECT_TRUE(is(ask(&client, "SET unsaved 1"), "+OK"));
	restart();
	EXPECT_TRUE(is_filled(&client));

	EXPECT_TRUE(is(ask(&client, "FLUSHALL"), "+OK"));
	EXPECT_TRUE(is(ask(&client, "BGSAVE now"), "-ERR syntax"));
	ASSERT_TRUE(is(ask(&client, "BGSAVE schedule"), "+Background saving started"));
	ASSERT_TRUE(end_save());
	restart();
	EXPECT_TRUE(is(ask(&client, "DBSIZE"), ":0"));
}

TEST_F(save, the_longest_key_loads_again)
{
	size_t length = 16 * MIB - strlen("*2\r\n$4\r\nINCR\r\n$16777216\r\n");

	send_request(&client, 2);
	send_string(&client, "INCR");
	send_word(&client, calloc(1, length), length);
	ASSERT_TRUE(is(read_reply(&client), ":1"));
	ASSERT_TRUE(save());
	restart();
	EXPECT_TRUE(is(ask(&client, "DBSIZE"), ":1"));
}

static int count_sockets(pid_t process)
{
	struct dirent *entry;
	struct stat about;
	DIR *descriptors;
	int sockets = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", process);
	descriptors = opendir(path);
	CHECK(descriptors);
	while ((entry = readdir(descriptors)))
		sockets += atoi(entry->d_name) > STDERR_FILENO &&
			   !fstatat(dirfd(descriptors), entry->d_name, &about, 0) &&
			   S_ISSOCK(about.st_mode);
	closedir(descriptors);
	return sockets;
}

TEST_F(save, the_server_goes_on_and_the_child_keeps_its_snapshot)
{
	static char copy[2 * LARGE_BYTES];
	size_t length;
	pid_t child;
	FILE *fifo;

	fill();
	fifo = begin_held_save(&child);
	EXPECT_EQ(0, count_sockets(child));
	EXPECT_EQ(1U, ask_info(&client, "rdb_bgsave_in_progress:"));
	ASSERT_TRUE(is(ask(&client, "BGSAVE"), "-ERR Background save already in progress"));
	EXPECT_TRUE(is(ask(&client, "FLUSHALL"), "+OK"));
	EXPECT_TRUE(is(ask(&client, "SET later 1"), "+OK"));
	length = fread(copy, 1, sizeof(copy), fifo);

	/* A FIFO cannot be synced, so this must not count as saved. */
	ASSERT_FALSE(end_save());
	EXPECT_EQ(-1, access(file, F_OK));
	EXPECT_EQ(-1, kill(child, 0));
	write_file(copy, length);
	restart();
	EXPECT_TRUE(is_filled(&client));
}

TEST_F(save, a_failed_save_loses_nothing)
{
	struct server second;
	struct client reader;
	pid_t child;
	FILE *fifo;

	fill();
	ASSERT_TRUE(save());
	EXPECT_TRUE(is(ask(&client, "SET later 1"), "+OK"));

	fifo = begin_held_save(&child);
	ASSERT_EQ(0, kill(child, SIGKILL));
	ASSERT_FALSE(end_save());
	ASSERT_EQ(-1, access(temporary, F_OK));
	fclose(fifo);

	/* This time a write fails. */
	fclose(begin_held_save(&child));
	ASSERT_FALSE(end_save());
	EXPECT_TRUE(strstr(server.line, strerror(EPIPE)));

	/* And now the temporary file cannot be made. */
	ASSERT_EQ(0, symlink(file, temporary));
	ASSERT_FALSE(save());

	ASSERT_TRUE(server_start(&second, "--dbfilename", file));
	ASSERT_TRUE(client_connect(&reader, second.port));
	EXPECT_TRUE(is_filled(&reader));
	server_stop(&second);

	ASSERT_TRUE(save());
	restart();
	EXPECT_TRUE(is(ask(&client, "DEL later"), ":1"));
	EXPECT_TRUE(is_filled(&client));
}

TEST_F(save, a_child_without_a_heap_loses_nothing)
{
	fill();
	ASSERT_TRUE(save());
	ASSERT_EQ(0, setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }));
	ASSERT_EQ(0, setenv("KGC_OPTIONS", "fork=none", 1));
	restart();
	EXPECT_FALSE(save());
	restart();
	EXPECT_TRUE(is_filled(&client));
}

/* stop() waits for the child too, which nothing else would release from the FIFO. */
TEST_F(save, the_child_ends_with_the_server)
{
	pid_t child;

	fill();
	begin_held_save(&child);
	stop();
	EXPECT_EQ(-1, access(temporary, F_OK));
}

TEST_F(save, a_truncated_or_damaged_file_is_refused)
{
	static const char whole[] = SET_A END_OF_ONE;
	static const char *const damaged[][2] = {
		{ END_OF_ONE, "another number of keys" },
		{ SET_A END_OF_ONE "*", "goes on after" },
		{ SET_A "FLUSHALL\r\n" END_OF_ONE, "does not write" },
		{ "*3\r\n$2\r\nSET\r\n" END_OF_ONE, "damaged" },
	};
	char saved[sizeof(whole)] = "";

	EXPECT_TRUE(is(ask(&client, "SET a 1"), "+OK"));
	ASSERT_TRUE(save());
	stop();
	ASSERT_EQ(strlen(whole), fread(saved, 1, sizeof(saved), fopen(file, "re")));
	ASSERT_STREQ(whole, saved);

	/* The longer step, for slow guests, still lands between the two commands. */
	for (size_t length = 0; length < strlen(whole); length += scaled(1, strlen(SET_A) / 3)) {
		write_file(whole, length);
		EXPECT_TRUE(is_refused(file, "it is truncated"))
			TH_LOG("at %zu bytes", length);
	}
	for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
		write_file(damaged[i][0], strlen(damaged[i][0]));
		EXPECT_TRUE(is_refused(file, damaged[i][1]));
	}
	EXPECT_TRUE(is_refused(directory, strerror(EISDIR)));
	unlink(file);
	EXPECT_TRUE(is_refused(strcat(file, "/missing"), "cannot use the directory"));
}

static int writers_started, writers_stop;

/*
 * Sets all of a group's keys to 0, then to 1, and then deletes them, which resizes tables. The
 * requests are long and made in advance, so that the server is usually in the middle of one.
 */
static void *change_group(void *arg)
{
	int group = (intptr_t)arg;
	struct client writer;
	char *requests;
	size_t length;
	FILE *stream = open_memstream(&requests, &length);

	CHECK(stream && client_connect(&writer, server.port));
	for (int step = 0; step < 3; step++) {
		fputs(step < 2 ? "MSET" : "DEL", stream);
		for (int i = 0; i < GROUP_KEYS; i++)
			fprintf(stream, " %d:%d %d", group, i, step);
		fprintf(stream, "\r\nGET %d:0\r\n", group);
	}
	fclose(stream);
	for (int round = 0; !read_count(&writers_stop); round++) {
		fwrite(requests, 1, length, writer.out);
		for (int step = 0; step < 3; step++)
			CHECK(read_reply(&writer).kind != '-' && read_reply(&writer).kind == '$');
		if (!round)
			raise_count(&writers_started);
	}
	client_close(&writer);
	return NULL;
}

static bool has_whole_groups(void)
{
	int counts[WRITERS] = {}, rounds[WRITERS], group, round;
	FILE *stream = fopen(file, "re");
	bool whole = true;

	CHECK(stream);
	while (fscanf(stream, "*3 $3 SET $%*d %d:%*d $%*d %d ", &group, &round) == 2) {
		CHECK(group >= 0 && group < WRITERS);
		whole &= !counts[group]++ || rounds[group] == round;
		rounds[group] = round;
	}
	whole &= fscanf(stream, "2 $4 ECHO $%*d end of %d", &round) == 1;
	fclose(stream);
	for (group = 0; group < WRITERS; group++)
		whole &= !counts[group] || counts[group] == GROUP_KEYS;
	return whole;
}

TEST_F(save, a_save_under_load_has_only_whole_commands)
{
	pthread_t writers[WRITERS];
	bool whole = true;

	for (intptr_t i = 0; i < WRITERS; i++)
		writers[i] = start_thread(change_group, (void *)i);
	wait_for_count(&writers_started, WRITERS);
	for (size_t i = 0; i < (is_native() ? 40U : 8U) && whole; i++)
		whole = save() && has_whole_groups();
	raise_count(&writers_stop);
	for (int i = 0; i < WRITERS; i++)
		join_thread(writers[i]);
	EXPECT_TRUE(whole);
}

TEST_F(save, redis_loads_the_file)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct server redis, cli;
	struct client peer;
	int fd;

	if (access(REDIS_SERVER, X_OK) || access(REDIS_CLI, X_OK))
		SKIP(return, "there is no Redis: run tools/need redis-tools");
	fill();
	ASSERT_TRUE(save());

	unsetenv("LD_PRELOAD");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/redis", directory);
	if (server_fork(&redis)) {
		execl(REDIS_SERVER, "redis-server", "--port", "0", "--unixsocket", address.sun_path,
		      "--save", "", "--dir", directory, NULL);
		_exit(127);
	}
	ASSERT_TRUE(server_await(&redis, "eady to accept connections"));
	if (server_fork(&cli)) {
		CHECK(dup2(open(file, O_RDONLY), STDIN_FILENO) == STDIN_FILENO);
		execl(REDIS_CLI, "redis-cli", "-s", address.sun_path, "--pipe", NULL);
		_exit(127);
	}
	EXPECT_TRUE(server_await(&cli, "errors: 0,"));
	EXPECT_EQ(0, server_wait(&cli));

	fd = socket(AF_UNIX, SOCK_STREAM, 0);
	ASSERT_EQ(0, connect(fd, (struct sockaddr *)&address, sizeof(address)));
	peer = (struct client){ fdopen(fd, "r"), fdopen(dup(fd), "w") };
	EXPECT_TRUE(is_filled(&peer));
	EXPECT_EQ(0, server_stop(&redis));
}

TEST_HARNESS_MAIN
