/* SPDX-License-Identifier: MIT */
/*
 * The interpreter's one way to the collector. The benchmarks replace this file
 * to build the same interpreter on another.
 */
#ifndef LOX_HEAP_H
#define LOX_HEAP_H

#include <kgc.h>

/* Takes the address of two KGC_WEAK() slots; @from is not used again. */
#define heap_move_weak(to, from)	kgc_store_weak(to, kgc_load_weak(from))

static inline void heap_print_stats(FILE *out)
{
	struct kgc_stats stats;

	if (!kgc_stats(&stats))
		fprintf(out, "%llu minor cycles, %llu full cycles, %llu objects moved\n",
			stats.minor_cycles, stats.full_cycles, stats.objects_copied);
}

#endif /* LOX_HEAP_H */
