// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/log2.h>
#include <linux/minmax.h>

#include "heap/layout.h"

/* The smallest large object fills an eighth of the region that it takes. */
#define MIN_SPAN_PER_BYTE	8

/*
 * Large objects never move, so survivors of each size can leave gaps that are too short for
 * the next. With the lowest addresses taken first, each doubling of the size adds at most
 * twice the heap. The larger factor covers that for every order of sizes in a heap of up to
 * 1 GiB. Beyond that it would make the table of regions too large.
 */
#define SPAN_PER_BYTE		16
#define SMALL_SPAN_PER_BYTE	32
#define MAX_SMALL_SPAN		(32UL << 30)

/* Regions grow with the heap, which keeps at least this many. */
#define MIN_REGIONS_SHIFT	8

static size_t span_for(size_t max_bytes, size_t address_room)
{
	size_t bytes = roundup_pow_of_two(max_bytes);
	size_t span = max(bytes * SPAN_PER_BYTE, min(bytes * SMALL_SPAN_PER_BYTE, MAX_SMALL_SPAN));

	span = min_t(size_t, span, KGC_MAX_HEAP_BYTES * MIN_SPAN_PER_BYTE);
	while (span > bytes * MIN_SPAN_PER_BYTE && span << KGC_COLOUR_BITS > address_room)
		span /= 2;
	return span;
}

static void set_span(struct kgc_layout *layout, size_t span)
{
	layout->heap_bytes = span;
	layout->threads_offset = kgc_layout_stack_table(layout) + KGC_STACK_TABLE_BYTES;
	layout->tables_offset = layout->threads_offset + KGC_MAX_THREADS * KGC_THREAD_BYTES;
	layout->tables_bytes = span / 8;
}

void kgc_layout_init(struct kgc_layout *layout, size_t max_bytes, size_t address_room,
		     bool small_regions)
{
	int shift = small_regions ? 0 : ilog2(max_bytes) - MIN_REGIONS_SHIFT;

	layout->region_shift = clamp(shift, KGC_MIN_REGION_SHIFT, KGC_MAX_REGION_SHIFT);
	layout->region_bytes = 1UL << layout->region_shift;
	set_span(layout, span_for(max_bytes, address_room));
}

void kgc_layout_widen(struct kgc_layout *layout, size_t max_bytes)
{
	set_span(layout, max(layout->heap_bytes, span_for(max_bytes, 0)));
}

size_t kgc_layout_largest_heap(size_t address_bytes)
{
	struct kgc_layout layout;
	size_t bytes;

	for (bytes = KGC_MAX_HEAP_BYTES; bytes > KGC_MIN_HEAP_BYTES; bytes /= 2) {
		set_span(&layout, span_for(bytes, 0));
		if (layout.tables_offset + KGC_GENERATIONS * layout.tables_bytes <= address_bytes)
			break;
	}
	return bytes;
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
