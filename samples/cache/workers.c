// SPDX-License-Identifier: MIT
#include <err.h>
#include <kgc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workers.h"

/* What keeps one worker from starting would stop the next too, if that came at once. */
#define RETRY_US	100000

/* Returns whether one has ended. */
static bool reap(void)
{
	int status;
	pid_t worker = wait(&status);

	if (worker > 0 && WIFSIGNALED(status))
		warnx("worker %d died: %s", worker, strsignal(WTERMSIG(status)));
	else
		usleep(RETRY_US);
	return worker > 0;
}

void become_worker(int count)
{
	pid_t supervisor = getpid(), worker;

	/* If it inherited SIG_IGN, wait() would not return before the last worker has ended. */
	signal(SIGCHLD, SIG_DFL);
	/* A log that nobody reads is no reason to stop. */
	signal(SIGPIPE, SIG_IGN);
	for (int running = 0;;) {
		if (running == count) {
			running -= reap();
			continue;
		}
		worker = fork();
		if (!worker)
			break;
		if (worker > 0) {
			warnx("started worker %d", worker);
			running++;
		} else {
			warn("cannot start a worker");
			usleep(RETRY_US);
		}
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != supervisor || kgc_attach())
		_exit(1);
}
