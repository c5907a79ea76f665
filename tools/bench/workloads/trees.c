// SPDX-License-Identifier: GPL-2.0
/*
 * binary-trees: many short-lived trees of each depth, beside a long-lived one.
 */
#include "tree.h"

#define LEAST_DEPTH	4

/* Not inlined, so that no register of the caller keeps a dead tree. */
static __attribute__((noinline)) long use_tree(long depth)
{
	return tree_consume(tree_build(depth), depth);
}

static __attribute__((noinline)) long run(long most_depth, int warming_up)
{
	long nodes = use_tree(most_depth + 1);
	struct tree *long_lived = tree_build(most_depth);

	for (long depth = LEAST_DEPTH; depth <= most_depth; depth += 2) {
		long count = 1L << (most_depth - depth + LEAST_DEPTH);

		for (long i = warming_up ? bench_warmup(count) : count; i > 0; i--)
			nodes += use_tree(depth);
	}
	return nodes + tree_consume(long_lived, most_depth);
}

int main(int argc, char **argv)
{
	long depth, nodes;

	bench_args(argc, argv);
	depth = bench_arg("depth", 20, LEAST_DEPTH, 30);
	bench_create_heap(384);

	run(depth, 1);
	bench_start();
	nodes = run(depth, 0);
	bench_stop();
	return bench_finish(nodes, nodes);
}
