// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>
#include <linux/minmax.h>

#include "heap/layout.h"

/* The smallest large object fills an eighth of the region that it takes. */
#define SPAN_PER_BYTE		8

/* Regions grow with the heap, which keeps at least this many. */
#define MIN_REGIONS_SHIFT	8

void kgc_layout_init(struct kgc_layout *layout, size_t max_bytes, bool small_regions)
{
	int shift = small_regions ? 0 : ilog2(max_bytes) - MIN_REGIONS_SHIFT;

	layout->region_shift = clamp(shift, KGC_MIN_REGION_SHIFT, KGC_MAX_REGION_SHIFT);
	layout->region_bytes = 1UL << layout->region_shift;
	layout->heap_bytes = roundup_pow_of_two(max_bytes) * SPAN_PER_BYTE;
	layout->threads_offset = kgc_layout_cards(layout, 2);
	layout->tables_offset = layout->threads_offset + KGC_MAX_THREADS * KGC_THREAD_BYTES;
	layout->tables_bytes = layout->heap_bytes / 8;
}
