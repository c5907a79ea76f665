/* SPDX-License-Identifier: MIT */
/*
 * The interpreter's one way to the collector. The benchmarks replace this file
 * to build the same interpreter on another.
 */
#ifndef LOX_HEAP_H
#define LOX_HEAP_H

#include <kgc.h>

/* Zeroed memory that an object owns. Counting it brings on the cycle that finds the owner dead. */
static inline void *heap_allocate_outside(size_t bytes)
{
	kgc_external(bytes);
	return calloc(1, bytes);
}

static inline void heap_free_outside(void *memory, size_t bytes)
{
	kgc_external(-(int64_t)bytes);
	free(memory);
}

static inline void heap_print_stats(FILE *out)
{
	struct kgc_stats stats;

	if (!kgc_stats(&stats))
		fprintf(out, "%llu minor cycles, %llu full cycles, %llu objects moved\n",
			stats.minor_cycles, stats.full_cycles, stats.objects_copied);
}

#endif /* LOX_HEAP_H */
