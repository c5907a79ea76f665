// SPDX-License-Identifier: GPL-2.0
/*
 * Running a function in another process, to see how it ends and what it says.
 */
#include <sys/resource.h>
#include <sys/wait.h>

#include "support.h"

void child_start(struct child *child, int (*run)(void *arg), void *arg)
{
	const struct rlimit no_core = { 0, 0 };
	int ends[2];

	CHECK(!pipe(ends));
	fflush(NULL);
	*child = (struct child){ .pid = fork(), .pipe = ends[0] };
	CHECK(child->pid >= 0);
	if (!child->pid) {
		CHECK(dup2(ends[1], STDERR_FILENO) >= 0);
		close(ends[0]);
		close(ends[1]);
		setrlimit(RLIMIT_CORE, &no_core);
		_exit(run(arg));
	}
	close(ends[1]);
}

void child_wait(struct child *child)
{
	size_t length = 0;
	char chunk[512];
	ssize_t got;
	int status;

	/* Reads to the end, so that a talkative child never blocks. */
	while ((got = read(child->pipe, chunk, sizeof(chunk))) > 0) {
		size_t room = sizeof(child->errors) - 1 - length;
		size_t kept = (size_t)got < room ? (size_t)got : room;

		memcpy(child->errors + length, chunk, kept);
		length += kept;
	}
	close(child->pipe);
	CHECK(waitpid(child->pid, &status, 0) == child->pid);
	child->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
	child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void run_child(struct child *child, int (*run)(void *arg), void *arg)
{
	child_start(child, run, arg);
	child_wait(child);
}

static bool show_unless(bool expected, const struct child *child)
{
	if (expected)
		return true;
	fprintf(stderr, "# child: exit code %d, signal %d\n", child->exit_code, child->signal);
	for (const char *line = child->errors; *line; line += strspn(line, "\n")) {
		int length = strcspn(line, "\n");

		fprintf(stderr, "# child: %.*s\n", length, line);
		line += length;
	}
	return false;
}

bool child_succeeded(const struct child *child)
{
	return show_unless(!child->exit_code, child);
}

bool child_said(const struct child *child, const char *text)
{
	return show_unless(strstr(child->errors, text), child);
}
