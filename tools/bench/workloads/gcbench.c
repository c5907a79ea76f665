// SPDX-License-Identifier: GPL-2.0
/*
 * GCBench: trees built from the top and from the bottom, beside a long-lived
 * tree and an array of doubles. Each thread runs all of it.
 */
#include <stdatomic.h>

#define TREE_HAS_DATA
#include "tree.h"

#define LEAST_DEPTH	4
#define ARRAY_LENGTH	500000

/* Three times what GCBench counts as live: two deepest trees, and the array. */
#define MIB_PER_THREAD	36

static long most_depth, rounds;
static atomic_long total_nodes;

static void populate(struct tree *tree, long depth)
{
	struct tree *left, *right;

	if (!depth)
		return;
	left = heap_new(&tree_type);
	right = heap_new(&tree_type);
	heap_store(&tree->left, left);
	heap_store(&tree->right, right);
	populate(left, depth - 1);
	populate(right, depth - 1);
}

static struct tree *build_top_down(long depth)
{
	struct tree *tree = heap_new(&tree_type);

	populate(tree, depth);
	return tree;
}

/* GCBench drops these trees unread; here the last of each series is checked. */
static __attribute__((noinline)) void use_tree(struct tree *(*build)(long), long depth, int check)
{
	struct tree *tree = build(depth);

	if (check)
		tree_consume(tree, depth);
	else
		tree_free(tree);
}

static __attribute__((noinline)) long run_round(void)
{
	long stretch_depth = most_depth + 2, nodes = tree_nodes(stretch_depth);
	struct tree *long_lived;
	double *array;

	use_tree(tree_build, stretch_depth, 1);
	long_lived = build_top_down(most_depth);
	array = heap_new_bytes(ARRAY_LENGTH * sizeof(*array));
	for (long i = 0; i < ARRAY_LENGTH / 2; i++)
		array[i] = 1.0 / (i + 1);

	for (long depth = LEAST_DEPTH; depth <= most_depth; depth += 2) {
		long count = 2 * tree_nodes(stretch_depth) / tree_nodes(depth);

		for (long i = 1; i <= count; i++)
			use_tree(build_top_down, depth, i == count);
		for (long i = 1; i <= count; i++)
			use_tree(tree_build, depth, i == count);
		nodes += 2 * count * tree_nodes(depth);
	}

	for (long i = 0; i < ARRAY_LENGTH / 2; i += 1000)
		bench_check(array[i] == 1.0 / (i + 1), "the array has changed");
	heap_free(array);
	return nodes + tree_consume(long_lived, most_depth);
}

static void run_thread(long index)
{
	for (long i = 0; i < rounds; i++)
		total_nodes += run_round();
}

int main(int argc, char **argv)
{
	long threads, timed_rounds;

	bench_args(argc, argv);
	threads = bench_arg("threads", 1, 1, 1024);
	most_depth = bench_arg("depth", 16, LEAST_DEPTH, 28);
	timed_rounds = bench_arg("rounds", 3, 1, 1000000);
	bench_create_heap(threads * MIB_PER_THREAD);

	rounds = bench_warmup(timed_rounds);
	bench_parallel(threads, run_thread);
	rounds = timed_rounds;
	total_nodes = 0;
	bench_start();
	bench_parallel(threads, run_thread);
	bench_stop();
	return bench_finish(total_nodes, total_nodes);
}
