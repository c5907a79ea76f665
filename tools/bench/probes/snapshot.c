// SPDX-License-Identifier: GPL-2.0
/*
 * What a snapshot costs, beside a full cycle. One thread keeps replacing small trees among
 * the live ones, and times each batch of that. The other runs each of these in turn: a full
 * cycle, a snapshot that is only read, a walk, and a snapshot that is written to /dev/null.
 */
#include <sys/resource.h>

#include "forest.h"

/* A batch takes some tens of microseconds, like a request to a server. */
#define BATCH_TREES	8

enum task { IDLE, CYCLE, STREAM, WALK, WRITE, TASKS, DONE };

static const char *const task_names[TASKS] = { "idle", "cycle", "stream", "walk", "write" };

static struct plot *forest;	/* pinned */
static long trees, objects, rounds, rate, batches;
static int64_t worst_ns[TASKS];
static enum task task;

static void mutate(void)
{
	int64_t due = bench_now_ns();

	for (;; batches++) {
		enum task during = __atomic_load_n(&task, __ATOMIC_RELAXED);
		int64_t began = bench_now_ns(), took;

		if (during == DONE)
			return;
		for (long i = 0; i < BATCH_TREES; i++) {
			long plot = bench_below(bench_mix(batches * BATCH_TREES + i + 1), trees);
			struct tree *tree = tree_build(FOREST_DEPTH);

			/* Most of what a program allocates dies young. */
			if (!i)
				kgc_store(&forest[plot].tree, tree);
		}
		took = bench_now_ns() - began;
		if (took > worst_ns[during])
			worst_ns[during] = took;
		for (due += 1000000000 / rate; bench_now_ns() < due;)
			;
	}
}

static int count_object(void *object, void *count)
{
	++*(long *)count;
	return 0;
}

static void run_task(enum task which, int null)
{
	struct kgc__vector words = {};
	long count = 0;

	if (which == CYCLE) {
		collect();
	} else if (which == STREAM) {
		bench_check(!kgc__read_records(&words, kgc__call_own_heap, NULL), "a read failed");
		bench_check((long)words.count > objects, "a snapshot is too short");
		free(words.items);
	} else if (which == WALK) {
		bench_check(!kgc_walk(NULL, count_object, &count), "a walk failed");
		bench_check(count >= objects, "a walk missed objects");
	} else {
		bench_check(!kgc_snapshot(null), "a snapshot failed");
	}
}

static void observe(void)
{
	float *ms = bench_table(rounds, sizeof(*ms));
	int null = open("/dev/null", O_WRONLY);
	static char names[TASKS][16];

	for (enum task which = CYCLE; which < TASKS; which++) {
		for (long round = 0; round < rounds; round++) {
			int64_t began;

			/* Each starts with no garbage left from the one before. */
			collect();
			began = bench_now_ns();
			__atomic_store_n(&task, which, __ATOMIC_RELAXED);
			run_task(which, null);
			__atomic_store_n(&task, IDLE, __ATOMIC_RELAXED);
			ms[round] = (bench_now_ns() - began) / 1e6;
		}
		snprintf(names[which], sizeof(names[which]), "%s_ms", task_names[which]);
		bench_report(names[which], bench_median(ms, rounds));
	}
	__atomic_store_n(&task, DONE, __ATOMIC_RELAXED);
}

static void play(long index)
{
	if (index)
		mutate();
	else
		observe();
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int64_t usual;

	bench_args(argc, argv);
	trees = bench_arg("objects", 1000000, 1000, 400000000) / tree_nodes(FOREST_DEPTH);
	rounds = bench_arg("rounds", 3, 1, 1000);
	/* Batches in a second. With 0, the program does nothing meanwhile. */
	rate = bench_arg("rate", 20000, 0, 1000000000);
	objects = trees * tree_nodes(FOREST_DEPTH);
	bench_create_heap(5 * objects * (KGC_HEADER_BYTES + sizeof(struct tree)) / MIB + 256);

	forest = heap_new_refs(trees);
	bench_check(!kgc_pin(forest), "a pin failed");
	forest_plant(forest, trees);
	promote_all();

	bench_start();
	bench_parallel(rate ? 2 : 1, play);
	bench_stop();
	getrusage(RUSAGE_SELF, &usage);
	usual = worst_ns[IDLE] > worst_ns[CYCLE] ? worst_ns[IDLE] : worst_ns[CYCLE];
	bench_report("usual_worst_ms", usual / 1e6);
	bench_report("stream_worst_ms", worst_ns[STREAM] / 1e6);
	bench_report("walk_worst_ms", worst_ns[WALK] / 1e6);
	bench_report("write_worst_ms", worst_ns[WRITE] / 1e6);
	bench_report("resident_mib", usage.ru_maxrss / 1024.0);
	return bench_finish(objects + batches * BATCH_TREES * tree_nodes(FOREST_DEPTH),
			    forest_check(forest, trees, 1));
}
