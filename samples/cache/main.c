// SPDX-License-Identifier: MIT
/*
 * A cache server for Redis clients, with a thread for each. Its memory follows its
 * data down as well as up, though nothing in it frees, moves or trims an entry.
 * store.c is the part that uses the heap, and save.c forks to get a snapshot of it.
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

#define MAX_CLIENTS	1000
#define STACK_BYTES	(256 << 10)
#define MIN_MAXMEMORY	(1 << 20)

static atomic_int clients;

static __attribute__((noreturn)) void show_usage(void)
{
	fputs("usage: cache --port N [--maxmemory SIZE] [--dbfilename FILE]\n"
	      "Port 0 takes any free one. SIZE is at least 1mb, in bytes, kb, mb or gb.\n"
	      "BGSAVE writes FILE, and the server loads it at start if it exists.\n", stderr);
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

static void parse_options(int argc, char **argv, long long *port, size_t *maxmemory,
			  const char **file)
{
	static const struct option options[] = {
		{ "port", required_argument, NULL, 'p' },
		{ "maxmemory", required_argument, NULL, 'm' },
		{ "dbfilename", required_argument, NULL, 'f' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'm')
			*maxmemory = parse_size(optarg);
		else if (option == 'f' && *optarg)
			*file = optarg;
		else if (option != 'p' ||
			 !parse_number((struct text){ optarg, strlen(optarg) }, port))
			show_usage();
	}
	if (optind < argc || *port < 0 || *port > UINT16_MAX)
		show_usage();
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
	struct kgc_config config = { 0 };
	pthread_attr_t attributes;
	const char *file = NULL;
	size_t maxmemory = 0;
	long long port = -1;
	int listener;

	parse_options(argc, argv, &port, &maxmemory, &file);
	/* Evicted entries stay until a cycle finds them, so the heap needs more than the data. */
	config.soft_limit = maxmemory + maxmemory / 2;
	config.fork = file ? KGC_FORK_COPY : KGC_FORK_NONE;
	if (kgc_init(&config))
		return 1;
	errno = -store_init(maxmemory);
	if (errno)
		err(1, "cannot make the table");
	save_init(file);
	if (file && !dump_load(file))
		return 1;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	listener = listen_on(port);
	for (;;) {
		int socket = accept(listener, NULL, NULL);

		if (socket >= 0)
			admit(socket, &attributes);
		else	/* out of descriptors, perhaps, until a client leaves */
			usleep(10000);
	}
}
