// SPDX-License-Identifier: GPL-2.0
/*
 * The length of a minor cycle over a clean old generation of a given size. The
 * young generation is the same each time: some garbage and one live tree.
 */
#include "forest.h"

#define YOUNG_DEPTH	10
#define YOUNG_TREES	8

static float time_minor_cycle(void)
{
	struct tree *young = NULL;
	int64_t began;
	float ms;

	for (int i = 0; i < YOUNG_TREES; i++)
		young = tree_build(YOUNG_DEPTH);
	began = bench_now_ns();
	bench_check(!kgc_collect_minor(), "a minor cycle failed");
	ms = (bench_now_ns() - began) / 1e6;
	tree_consume(young, YOUNG_DEPTH);
	return ms;
}

int main(int argc, char **argv)
{
	long old_mib, cycles, trees;
	struct plot *forest;
	float *ms;

	bench_args(argc, argv);
	old_mib = bench_arg("old", 16, 1, 64 * 1024);
	cycles = bench_arg("cycles", 200, 1, 1000000);
	bench_create_heap(4 * old_mib);

	ms = bench_table(cycles, sizeof(*ms));
	trees = forest_trees(old_mib * MIB);
	forest = heap_new_refs(trees);
	forest_plant(forest, trees);
	promote_all();
	/* These also clean the cards that promotion dirtied. */
	for (long i = bench_warmup(cycles); i > 0; i--)
		time_minor_cycle();

	bench_start();
	for (long i = 0; i < cycles; i++)
		ms[i] = time_minor_cycle();
	bench_stop();
	bench_report("cycle_ms", bench_median(ms, cycles));
	return bench_finish(cycles * YOUNG_TREES * tree_nodes(YOUNG_DEPTH),
			    forest_check(forest, trees, 1));
}
