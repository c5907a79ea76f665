// SPDX-License-Identifier: GPL-2.0
/*
 * What the swap of card tables saves. With one table, all threads would stop while it
 * is copied for the collector and cleaned. This times that on tables as large as the
 * heap's, beside what a running thread pays for a handshake, which is all a swap takes.
 */
#include <pthread.h>
#include <string.h>

#include "forest.h"

static bool collected;
static long cycles;

static void *collect_minors(void *unused)
{
	for (long i = 0; i < cycles; i++)
		bench_check(!kgc_collect_minor(), "a minor cycle failed");
	__atomic_store_n(&collected, true, __ATOMIC_RELAXED);
	return NULL;
}

/* The stores make this thread answer for itself. */
static double mean_answer_us(struct plot *forest)
{
	struct kgc_delays before = heap_stats().answer_delays, after;
	pthread_t thread;

	bench_check(!pthread_create(&thread, NULL, collect_minors, NULL), "cannot start a thread");
	while (!__atomic_load_n(&collected, __ATOMIC_RELAXED))
		kgc_store(&forest[0].tree, kgc_load(&forest[0].tree));
	pthread_join(thread, NULL);
	after = heap_stats().answer_delays;
	bench_check(after.count > before.count, "the thread gave no answer");
	return (after.total_ns - before.total_ns) / 1e3 / (after.count - before.count);
}

/* The tables stay in the cache from one round to the next, which favours the copy. */
static double median_copy_us(size_t bytes)
{
	char *written = bench_table(bytes, 1), *read = bench_table(bytes, 1);
	float *us = bench_table(cycles, sizeof(*us));

	for (long i = 0; i < cycles; i++) {
		int64_t began = bench_now_ns();

		memcpy(read, written, bytes);
		memset(written, 0, bytes);
		kgc_keep_alive(read);
		kgc_keep_alive(written);
		us[i] = (bench_now_ns() - began) / 1e3;
	}
	return bench_median(us, cycles);
}

int main(int argc, char **argv)
{
	struct plot *forest;
	long old_mib, trees;

	bench_args(argc, argv);
	old_mib = bench_arg("old", 160, 1, 64 * 1024);
	cycles = bench_arg("cycles", 200, 1, 1000000);
	bench_create_heap(4 * old_mib);

	trees = forest_trees(old_mib * MIB);
	forest = heap_new_refs(trees);
	forest_plant(forest, trees);
	promote_all();

	bench_start();
	bench_report("swap_us", mean_answer_us(forest));
	bench_report("copy_us", median_copy_us(old_mib * MIB >> KGC_CARD_SHIFT));
	bench_stop();
	return bench_finish(0, forest_check(forest, trees, 1));
}
