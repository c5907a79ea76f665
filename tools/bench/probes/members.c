// SPDX-License-Identifier: GPL-2.0
/*
 * The same work on one shared heap, by threads of one process and by as many processes, in
 * turns. A request walks a random chain and builds a new one, which now and then replaces it.
 */
#include <sys/wait.h>

#include "../heap/heap.h"

#define MAX_ROUNDS	99
#define CHAIN_ITEMS	8
#define REPLACE_PERIOD	8

struct item {
	KGC_REF(struct item) next;
	long value;
};

KGC_DEFINE_TYPE(item_type, struct item, next);

struct chains {
	long count;

	KGC_REF(struct item) at[];
};

KGC_DEFINE_FLEX_TYPE(chains_type, struct chains, at);

static struct chains *chains;
static long workers, requests;

static struct item *new_chain(void)
{
	struct item *chain = NULL;

	for (int i = 0; i < CHAIN_ITEMS; i++) {
		struct item *item = heap_new(&item_type);

		item->value = 1;
		kgc_store(&item->next, chain);
		chain = item;
	}
	return chain;
}

static void serve(long worker)
{
	for (long i = 0; i < requests; i++) {
		long index = bench_below(bench_mix(worker * requests + i), chains->count), sum = 0;
		struct item *item = kgc_load(&chains->at[index]);

		for (; item; item = kgc_load(&item->next))
			sum += item->value;
		bench_check(sum == CHAIN_ITEMS, "a chain is damaged");
		item = new_chain();
		if (i % REPLACE_PERIOD == 0)
			kgc_store(&chains->at[index], item);
	}
}

/* As with threads, the caller is worker 0. */
static void in_processes(long count, void (*fn)(long index))
{
	int status;

	for (long worker = 1; worker < count; worker++) {
		pid_t child = fork();

		bench_check(child >= 0, "cannot fork");
		if (!child) {
			fn(worker);
			_exit(0);
		}
	}
	fn(0);
	while (wait(&status) > 0)
		bench_check(!status, "a worker failed");
}

static float requests_per_second(void (*parallel)(long count, void (*fn)(long index)))
{
	int64_t began = bench_now_ns();

	parallel(workers, serve);
	return workers * requests * 1e9 / (bench_now_ns() - began);
}

int main(int argc, char **argv)
{
	float threads[MAX_ROUNDS], processes[MAX_ROUNDS], ratios[MAX_ROUNDS];
	long count, rounds;

	bench_args(argc, argv);
	count = bench_arg("chains", 100000, 1, INT32_MAX);
	workers = bench_arg("workers", 4, 1, 64);
	requests = bench_arg("requests", 1000000, 1, INT32_MAX);
	rounds = bench_arg("rounds", 5, 1, MAX_ROUNDS);
	bench_add_option("fork=share");
	bench_create_heap(256);

	chains = heap_checked(kgc_new_flex(&chains_type, count));
	heap_share(chains);
	chains->count = count;
	for (long i = 0; i < count; i++)
		kgc_store(&chains->at[i], new_chain());
	serve(0);

	bench_start();
	for (long round = 0; round < rounds; round++) {
		threads[round] = requests_per_second(bench_parallel);
		processes[round] = requests_per_second(in_processes);
		ratios[round] = processes[round] / threads[round];
	}
	bench_stop();
	bench_report("threads_per_s", bench_median(threads, rounds));
	bench_report("processes_per_s", bench_median(processes, rounds));
	bench_report("ratio", bench_median(ratios, rounds));
	return bench_finish(2 * rounds * workers * requests * CHAIN_ITEMS, count);
}
