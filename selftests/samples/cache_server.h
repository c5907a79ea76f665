/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Starting and stopping samples/cache, for the tests that talk to it.
 */
#ifndef SELFTESTS_CACHE_SERVER_H
#define SELFTESTS_CACHE_SERVER_H

#include <limits.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/client.h"

/* @log has both its standard output and its standard error, and @line the last line read. */
struct server {
	pid_t pid;
	int port;
	FILE *log;
	char line[PATH_MAX];
};

/* Forks, and returns true in the child, which does not outlive the caller. */
static inline bool server_fork(struct server *server)
{
	int ends[2];

	CHECK(!pipe2(ends, O_CLOEXEC));
	server->pid = fork();
	CHECK(server->pid >= 0);
	if (!server->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		signal(SIGPIPE, SIG_DFL);
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		return true;
	}
	close(ends[1]);
	signal(SIGPIPE, SIG_IGN);
	server->log = fdopen(ends[0], "r");
	return false;
}

/* Reads the log up to a line with @text, and returns what follows that, or NULL at the end. */
static inline const char *server_await(struct server *server, const char *text)
{
	while (fgets(server->line, sizeof(server->line), server->log)) {
		const char *found = strstr(server->line, text);

		if (found)
			return found + strlen(text);
	}
	return NULL;
}

/* Returns false if it exits instead of listening. */
static inline bool server_start(struct server *server, const char *option, const char *value)
{
	const char *build = getenv("KGC_BUILD"), *port;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/samples/cache", build ? build : "build");
	if (server_fork(server)) {
		execl(path, path, "--port", "0", option, value, NULL);
		_exit(127);
	}
	port = server_await(server, "listening on 127.0.0.1:");
	server->port = port ? atoi(port) : 0;
	return port;
}

/* Waits for it and for any child of its own to end, and returns its wait status. */
static inline int server_wait(struct server *server)
{
	int status;

	CHECK(waitpid(server->pid, &status, 0) == server->pid);
	while (fgets(server->line, sizeof(server->line), server->log))
		fprintf(stderr, "# %s", server->line);
	fclose(server->log);
	server->pid = 0;
	return status;
}

static inline int server_stop(struct server *server)
{
	CHECK(server->pid > 0 && !kill(server->pid, SIGTERM));
	return server_wait(server);
}

static inline bool is(struct reply reply, const char *expected)
{
	if (reply.kind == expected[0] && !strncmp(reply.text, expected + 1, strlen(expected + 1)) &&
	    (reply.kind == '-' || !reply.text[strlen(expected + 1)]))
		return true;
	fprintf(stderr, "# expected %s, got %c%.80s\n", expected, reply.kind, reply.text);
	return false;
}

static inline void send_set(struct client *client, const char *key, const void *value,
			    size_t length)
{
	send_request(client, 3);
	send_string(client, "SET");
	send_string(client, key);
	send_word(client, value, length);
}

#endif /* SELFTESTS_CACHE_SERVER_H */
