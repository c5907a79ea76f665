// SPDX-License-Identifier: MIT
/*
 * Each save has a thread, which forks the child and then waits for it. The child is forked
 * while the gate is closed, so it finds no change half made. It takes none of the server's
 * locks, since a reader may have held one, and it reports through its exit status.
 */
#include <dirent.h>
#include <err.h>
#include <kgc.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "dump.h"
#include "gate.h"
#include "save.h"

/* The thread of a save posts @decided once it has set @forked. */
struct launch {
	sem_t decided;
	bool forked;
};

static const char *final_path;
static char temporary_path[PATH_MAX], directory_path[PATH_MAX];
static pid_t server;

static pthread_mutex_t status_lock = PTHREAD_MUTEX_INITIALIZER;
static struct save_status status;

void save_init(const char *path)
{
	char copy[PATH_MAX];

	status.last_success = time(NULL);
	if (!path)
		return;
	final_path = path;
	server = getpid();
	if (snprintf(temporary_path, PATH_MAX, "%s.%d.tmp", path, server) >= PATH_MAX)
		errx(1, "the name of the file is too long");
	snprintf(copy, PATH_MAX, "%s", path);
	snprintf(directory_path, PATH_MAX, "%s", dirname(copy));
	if (access(directory_path, R_OK | X_OK))
		err(1, "cannot use the directory %s", directory_path);

	/* If the server inherited SIG_IGN, the child's exit status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	/* A log that nobody reads, or a file that grows too large, is only a failed write. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void abandon(int number)
{
	(void)number;
	unlink(temporary_path);
	_exit(ECANCELED);
}

/* A child that outlived its server could replace a newer save with its own. */
static int end_with_server(void)
{
	signal(SIGTERM, abandon);
	signal(SIGINT, abandon);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM))
		return -errno;
	return getppid() == server ? 0 : -ECANCELED;
}

/* The port and the clients are the server's. Other descriptors stay, since one is the heap's. */
static int close_sockets(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	struct dirent *entry;
	struct stat about;

	if (!descriptors)
		return -errno;
	while ((entry = readdir(descriptors))) {
		int fd = atoi(entry->d_name);

		if (fd > STDERR_FILENO && !fstat(fd, &about) && S_ISSOCK(about.st_mode))
			close(fd);
	}
	closedir(descriptors);
	return 0;
}

static int replace_file(void)
{
	int directory = open(directory_path, O_RDONLY | O_DIRECTORY);
	int fd, err;

	if (directory < 0)
		return -errno;
	fd = open(temporary_path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
	err = fd < 0 ? -errno : dump_write(fd);
	/* The new name survives a crash only once the directory is on the disk too. */
	if (!err && (rename(temporary_path, final_path) || fsync(directory)))
		err = -errno;
	close(directory);
	return err;
}

static __attribute__((noreturn)) void run_child(void)
{
	int err = close_sockets();

	if (!err)
		err = end_with_server();
	if (!err)
		err = replace_file();
	_exit(-err);
}

static long long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

/* Returns the child, or a negative errno. */
static pid_t fork_child(void)
{
	long long began = microseconds();
	pid_t child;

	gate_close();
	child = fork();
	if (!child)
		run_child();
	if (child < 0)
		child = -errno;
	gate_open();

	pthread_mutex_lock(&status_lock);
	status.fork_us = microseconds() - began;
	pthread_mutex_unlock(&status_lock);
	return child;
}

/* Returns NULL, or why the child failed. */
static const char *reap(pid_t child)
{
	int ending;

	while (waitpid(child, &ending, 0) < 0)
		if (errno != EINTR)
			return strerror(errno);
	if (WIFSIGNALED(ending))
		return strsignal(WTERMSIG(ending));
	return WEXITSTATUS(ending) ? strerror(WEXITSTATUS(ending)) : NULL;
}

static void finish(const char *problem)
{
	if (problem)
		unlink(temporary_path);
	pthread_mutex_lock(&status_lock);
	status.in_progress = false;
	status.failed = problem;
	if (!problem)
		status.last_success = time(NULL);
	pthread_mutex_unlock(&status_lock);
	if (problem)
		warnx("cannot save %s: %s", final_path, problem);
	else
		warnx("saved %s", final_path);
}

static void *supervise(void *arg)
{
	struct launch *launch = arg;
	int err = kgc_attach();
	pid_t child = err ? err : fork_child();

	launch->forked = child > 0;
	if (child < 0)
		finish(strerror(-child));
	sem_post(&launch->decided);
	if (child > 0) {
		warnx("saving in process %d", child);
		finish(reap(child));
	}
	return NULL;
}

int save_start(void)
{
	struct launch launch = { .forked = false };
	pthread_t thread;
	bool busy;
	int err;

	if (!final_path)
		return -ENOENT;
	pthread_mutex_lock(&status_lock);
	busy = status.in_progress;
	status.in_progress = true;
	pthread_mutex_unlock(&status_lock);
	if (busy)
		return -EBUSY;

	sem_init(&launch.decided, 0, 0);
	err = pthread_create(&thread, NULL, supervise, &launch);
	if (err) {
		finish(strerror(err));
	} else {
		pthread_detach(thread);
		while (sem_wait(&launch.decided))
			;
	}
	sem_destroy(&launch.decided);
	return launch.forked ? 0 : -ECHILD;
}

struct save_status save_status(void)
{
	struct save_status now;

	pthread_mutex_lock(&status_lock);
	now = status;
	pthread_mutex_unlock(&status_lock);
	return now;
}
