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

/* An area fills from its start, so segments that grow by @factor bound what is dumped in vain. */
static unsigned long end_in_area(unsigned long offset, unsigned long start, size_t area_bytes,
				 size_t first_bytes, unsigned int factor)
{
	size_t bytes = first_bytes;

	while (bytes <= offset - start)
		bytes *= factor;
	return start + min(bytes, area_bytes);
}

unsigned long kgc_layout_segment_end(const struct kgc_layout *layout, unsigned long offset)
{
	if (offset < layout->heap_bytes)
		return end_in_area(offset, 0, layout->heap_bytes, SZ_4M, 2);
	if (kgc_layout_is_cards(layout, offset))
		return layout->threads_offset;
	if (offset < layout->tables_offset)
		return end_in_area(offset, layout->threads_offset,
				   layout->tables_offset - layout->threads_offset, SZ_512K, 8);
	return end_in_area(offset, offset - (offset - layout->tables_offset) % layout->tables_bytes,
			   layout->tables_bytes, SZ_1M, 8);
}
