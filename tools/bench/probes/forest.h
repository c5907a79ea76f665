/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Live data for the probes that time a cycle: an array of small trees.
 */
#ifndef BENCH_FOREST_H
#define BENCH_FOREST_H

#include "../workloads/tree.h"

#define FOREST_DEPTH	5

struct plot {
	KGC_REF(struct tree) tree;
};

static inline long forest_trees(long bytes)
{
	return bytes / (tree_nodes(FOREST_DEPTH) * (KGC_HEADER_BYTES + sizeof(struct tree)));
}

static inline void forest_plant(struct plot *forest, long trees)
{
	for (long i = 0; i < trees; i++)
		kgc_store(&forest[i].tree, tree_build(FOREST_DEPTH));
}

/* Checks every @stride'th tree, and returns the number of their nodes. */
static inline long forest_check(struct plot *forest, long trees, long stride)
{
	long nodes = 0;

	for (long i = 0; i < trees; i += stride)
		nodes += tree_consume(kgc_load(&forest[i].tree), FOREST_DEPTH);
	return nodes;
}

static inline void collect(void)
{
	bench_check(!kgc_collect(), "a full cycle failed");
}

/* Collects until what is live is old, but for the little that the stack holds back. */
static inline void promote_all(void)
{
	for (int cycles = 0; cycles < 32; cycles++) {
		struct kgc_stats stats;

		collect();
		stats = heap_stats();
		if (stats.bytes_live - stats.bytes_old <= stats.bytes_live / 100)
			return;
	}
	bench_fail("the live data does not become old");
}

#endif
