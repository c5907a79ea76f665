// SPDX-License-Identifier: GPL-2.0
/*
 * The length of a full cycle, and of its marking and relocation, while the program
 * waits. Only one tree in "sparse" is still live, so above 1 there is copying to do.
 */
#include "forest.h"

int main(int argc, char **argv)
{
	long live_mib, sparse, cycles, trees, nodes = 0;
	float *cycle_ms, *mark_ms, *relocate_ms, *copied_mib;
	struct plot *forest;

	bench_args(argc, argv);
	live_mib = bench_arg("live", 16, 1, 4096);
	sparse = bench_arg("sparse", 1, 1, 16);
	cycles = bench_arg("cycles", 3, 1, 1000);
	bench_create_heap(3 * live_mib * sparse + 16);

	cycle_ms = bench_table(4 * cycles, sizeof(*cycle_ms));
	mark_ms = cycle_ms + cycles;
	relocate_ms = mark_ms + cycles;
	copied_mib = relocate_ms + cycles;
	trees = forest_trees(live_mib * MIB) * sparse;
	forest = heap_new_refs(trees);

	bench_start();
	for (long cycle = 0; cycle < cycles; cycle++) {
		struct kgc_stats before, after;
		int64_t began;

		forest_plant(forest, trees);
		promote_all();
		for (long i = 0; i < trees; i++)
			if (i % sparse)
				kgc_store(&forest[i].tree, NULL);

		before = heap_stats();
		began = bench_now_ns();
		collect();
		cycle_ms[cycle] = (bench_now_ns() - began) / 1e6;
		after = heap_stats();
		mark_ms[cycle] = (after.mark_ns - before.mark_ns) / 1e6;
		relocate_ms[cycle] = (after.relocate_ns - before.relocate_ns) / 1e6;
		copied_mib[cycle] = (double)(after.bytes_copied - before.bytes_copied) / MIB;
		nodes += forest_check(forest, trees, sparse);
	}
	bench_stop();
	bench_report("cycle_ms", bench_median(cycle_ms, cycles));
	bench_report("mark_ms", bench_median(mark_ms, cycles));
	bench_report("relocate_ms", bench_median(relocate_ms, cycles));
	bench_report("copied_mib", bench_median(copied_mib, cycles));
	return bench_finish(nodes * sparse, nodes);
}
