// SPDX-License-Identifier: GPL-2.0
#include <sys/wait.h>
#include <time.h>

#include "lib/cgroup.h"
#include "sampler.h"

#define GROUP		"kgc_bench"
#define PERIOD_US	100000

static pthread_t sampler;
static pid_t subject;
static double start;
static int stop;

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9 - start;
}

size_t subject_memory(void)
{
	size_t cache = cgroup_read(GROUP, "memory.stat", "file ");
	size_t all = cgroup_read(GROUP, "memory.current", "");

	return all > cache ? all - cache : 0;
}

static void *sample(void *unused)
{
	while (!read_count(&stop)) {
		printf("memory %.2f %zu\n", seconds(), subject_memory());
		usleep(PERIOD_US);
	}
	return NULL;
}

bool start_subject(void)
{
	cgroup_create(GROUP);
	setlinebuf(stdout);
	start = seconds();
	subject = fork();
	CHECK(subject >= 0);
	if (subject)
		sampler = start_thread(sample, NULL);
	else
		cgroup_enter(GROUP);
	return !subject;
}

void end_subject(void)
{
	raise_count(&stop);
	join_thread(sampler);
	cgroup_remove(GROUP);
	waitpid(subject, NULL, 0);
}
