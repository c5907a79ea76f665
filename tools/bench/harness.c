// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heap/heap.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

static char **arguments;
static int nr_arguments;
static char usage[512];
static char fields[8192];
static long warmup_percent;
static int64_t started_ns, started_cpu_ns;

void bench_fail(const char *what)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, what);
	_exit(1);
}

void bench_report(const char *name, double value)
{
	size_t used = strlen(fields);

	snprintf(fields + used, sizeof(fields) - used, "\"%s\": %.12g, ", name, value);
}

void bench_args(int argc, char **argv)
{
	arguments = argv + 1;
	nr_arguments = argc - 1;
}

/* Takes the argument off the list, so that what remains at the end is unknown. */
long bench_arg(const char *name, long fallback, long least, long most)
{
	size_t length = strlen(name), used = strlen(usage);
	long value = fallback;

	snprintf(usage + used, sizeof(usage) - used, " [%s=%ld]", name, fallback);
	for (int i = 0; i < nr_arguments; i++) {
		char *text = arguments[i], *end;

		if (!text || strncmp(text, name, length) || text[length] != '=')
			continue;
		text += length + 1;
		value = strtol(text, &end, 10);
		if (end == text || *end || value < least || value > most) {
			fprintf(stderr, "%s must be a number from %ld to %ld\n", name, least, most);
			exit(2);
		}
		arguments[i] = NULL;
	}
	bench_report(name, value);
	return value;
}

void bench_add_option(const char *option)
{
	const char *others = getenv("KGC_OPTIONS");
	char *options;

	bench_check(asprintf(&options, "%s%s%s", option, others && *others ? "," : "",
			     others ? others : "") > 0 && !setenv("KGC_OPTIONS", options, 1),
		    "out of memory");
	free(options);
}

void bench_create_heap(long default_mib)
{
	long mib = bench_arg("heap", default_mib, 4, 256 * 1024);

	warmup_percent = bench_arg("warmup", 10, 0, 100);
	for (int i = 0; i < nr_arguments; i++) {
		if (!arguments[i])
			continue;
		fprintf(stderr, "usage: %s%s\nheap is in MiB, and warmup in percent\n",
			program_invocation_short_name, usage);
		exit(2);
	}
	heap_create(mib * MIB);
}

long bench_warmup(long timed)
{
	return (timed * warmup_percent + 99) / 100;
}

/* Kernel threads are not the process's, so in a guest the driver names a cgroup. */
static int64_t cpu_ns(void)
{
	const char *path = getenv("KGC_BENCH_CPU_STAT");
	int64_t us;
	FILE *file;

	if (!path)
		return bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	file = fopen(path, "r");
	bench_check(file && fscanf(file, "usage_usec %ld", &us) == 1, "cannot read cpu.stat");
	fclose(file);
	return us * 1000;
}

void bench_start(void)
{
	heap_start_counting();
	started_cpu_ns = cpu_ns();
	started_ns = bench_now_ns();
}

void bench_stop(void)
{
	bench_report("wall_s", (bench_now_ns() - started_ns) / 1e9);
	bench_report("cpu_s", (cpu_ns() - started_cpu_ns) / 1e9);
	heap_report_counters();
}

struct worker {
	pthread_t thread;
	void (*fn)(long index);
	long index;
};

static void *run_worker(void *arg)
{
	struct worker *worker = arg;

	heap_enter_thread();
	worker->fn(worker->index);
	heap_leave_thread();
	return NULL;
}

void bench_parallel(long threads, void (*fn)(long index))
{
	struct worker *workers = bench_table(threads, sizeof(*workers));

	for (long i = 1; i < threads; i++) {
		workers[i].fn = fn;
		workers[i].index = i;
		bench_check(!pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]),
			    "cannot create a thread");
	}
	fn(0);
	for (long i = 1; i < threads; i++)
		pthread_join(workers[i].thread, NULL);
	free(workers);
}

void *bench_table(size_t count, size_t size)
{
	void *table = calloc(count, size);

	bench_check(!!table, "out of memory");
	explicit_bzero(table, count * size);
	return table;
}

static int compare_samples(const void *a, const void *b)
{
	float x = *(const float *)a, y = *(const float *)b;

	return (x > y) - (x < y);
}

double bench_median(float *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare_samples);
	return samples[count / 2];
}

void bench_report_latency(float *samples_ns, size_t count)
{
	static const double percentiles[] = {
		70, 90, 97, 99, 99.7, 99.9, 99.97, 99.99, 99.997, 99.999
	};
	char name[32];

	bench_report("p50_ms", bench_median(samples_ns, count) / 1e6);
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++) {
		snprintf(name, sizeof(name), "p%g_ms", percentiles[i]);
		bench_report(name, samples_ns[(size_t)(count * percentiles[i] / 100)] / 1e6);
	}
	bench_report("worst_ms", samples_ns[count - 1] / 1e6);
}

int bench_finish(uint64_t allocations, uint64_t checksum)
{
	bench_report("allocations", allocations);
	printf("{%s\"checksum\": \"%lx\"}\n", fields, checksum);
	return !!fflush(stdout);
}
