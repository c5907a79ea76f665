// SPDX-License-Identifier: MIT
/*
 * A cache server for Redis clients, with a thread for each. Its memory follows its
 * data down as well as up, though nothing in it frees, moves or trims an entry.
 * store.c is the part that uses the heap, save.c forks to get a snapshot of it, and
 * workers.c forks to share it.
 */
#include <arpa/inet.h>
#include <err.h>
#include <getopt.h>
#include <kgc.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

#include "commands.h"
#include "dump.h"
#include "save.h"
#include "store.h"
#include "workers.h"

#define MAX_CLIENTS	1000
#define STACK_BYTES	(256 << 10)
#define MIN_MAXMEMORY	(1 << 20)

struct settings {
	long long port;
	size_t maxmemory;
	const char *file;
	long long processes;
};

static atomic_int clients;

static __attribute__((noreturn)) void show_usage(void)
{
	fputs("usage: cache --port N [--maxmemory SIZE] [--dbfilename FILE | --processes N]\n"
	      "Port 0 takes any free one. SIZE is at least 1mb, in bytes, kb, mb or gb.\n"
	      "BGSAVE writes FILE, and the server loads it at start if it exists.\n"
	      "Up to 1024 processes can share the store, which takes the kgc module.\n", stderr);
	exit(2);
}

static size_t parse_size(const char *size)
{
	static const char *const units[] = { "", "", "k", "kb", "m", "mb", "g", "gb", NULL };
	struct text digits = { size, strspn(size, "0123456789") };
	long long bytes;

	for (size_t i = 0; units[i]; i++)
		if (!strcasecmp(size + digits.length, units[i]) && parse_number(digits, &bytes) &&
		    !__builtin_mul_overflow(bytes, 1LL << i / 2 * 10, &bytes) &&
		    bytes >= MIN_MAXMEMORY)
			return bytes;
	show_usage();
}

static long long parse_within(const char *text, long long least, long long most)
{
	long long number;

	if (!parse_number((struct text){ text, strlen(text) }, &number) || number < least ||
	    number > most)
		show_usage();
	return number;
}

static struct settings parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "port", required_argument, NULL, 'p' },
		{ "maxmemory", required_argument, NULL, 'm' },
		{ "dbfilename", required_argument, NULL, 'f' },
		{ "processes", required_argument, NULL, 'n' },
		{ 0 },
	};
	struct settings settings = { .port = -1 };
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'p')
			settings.port = parse_within(optarg, 0, UINT16_MAX);
		else if (option == 'm')
			settings.maxmemory = parse_size(optarg);
		else if (option == 'f' && *optarg)
			settings.file = optarg;
		else if (option == 'n')
			settings.processes = parse_within(optarg, 1, MAX_WORKERS);
		else
			show_usage();
	}
	if (optind < argc || settings.port < 0)
		show_usage();
	if (settings.file && settings.processes)
		errx(2, "--dbfilename needs a copy of the heap, and --processes shares it");
	return settings;
}

static int listen_on(uint16_t port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t length = sizeof(address);
	int on = 1;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    bind(listener, (struct sockaddr *)&address, length) || listen(listener, SOMAXCONN) ||
	    getsockname(listener, (struct sockaddr *)&address, &length))
		err(1, "cannot listen on port %u", port);
	printf("listening on 127.0.0.1:%u\n", ntohs(address.sin_port));
	fflush(stdout);
	return listener;
}

static void *serve(void *socket)
{
	struct connection connection = { .fd = (intptr_t)socket };
	struct request request = { 0 };

	if (kgc_attach())
		reply_error(&connection, "OOM no memory for another client");
	else
		while (read_request(&connection, &request))
			run_command(&connection, &request);
	free_request(&request);
	connection_close(&connection);
	clients--;
	return NULL;
}

static void admit(int socket, const pthread_attr_t *attributes)
{
	static const char refusal[] = "-ERR max number of clients reached\r\n";
	pthread_t thread;

	if (++clients <= MAX_CLIENTS &&
	    !pthread_create(&thread, attributes, serve, (void *)(intptr_t)socket))
		return;
	clients--;
	send(socket, refusal, sizeof(refusal) - 1, MSG_NOSIGNAL);
	close(socket);
}

int main(int argc, char **argv)
{
	const struct settings settings = parse_options(argc, argv);
	/* Evicted entries stay until a cycle finds them, so the heap needs more than the data. */
	const struct kgc_config config = {
		.soft_limit = settings.maxmemory + settings.maxmemory / 2,
		.fork = settings.processes ? KGC_FORK_SHARE :
			settings.file ? KGC_FORK_COPY : KGC_FORK_NONE,
	};
	pthread_attr_t attributes;
	int listener;

	if (kgc_init(&config))
		return 1;
	errno = -store_init(settings.maxmemory);
	if (errno)
		err(1, "cannot make the table");
	save_init(settings.file);
	if (settings.file && !dump_load(settings.file))
		return 1;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	listener = listen_on(settings.port);
	if (settings.processes)
		become_worker(settings.processes);
	for (;;) {
		int socket = accept(listener, NULL, NULL);

		if (socket >= 0)
			admit(socket, &attributes);
		else	/* out of descriptors, perhaps, until a client leaves */
			usleep(10000);
	}
}
