/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Scanning: what a marker does with one object and with one slot.
 *
 * It heals the slot, drops the young colour if the target is old, dirties the card
 * of an old slot that keeps one, and marks the target. Whatever it reads may be
 * forged; what does not check out fails the heap.
 */
#ifndef KGC_GC_SCAN_H
#define KGC_GC_SCAN_H

#include "gc/heap.h"

/*
 * Follows @ref, which has the right number of colours, to where its object is now.
 * Returns the young or old region in which an object may start there, or NULL.
 * No relocation is in progress, so a table has all of its entries.
 */
static __always_inline struct kgc_region *kgc_resolve(const struct kgc_heap *heap, kgc_ref_t ref,
						      unsigned long *object)
{
	const struct kgc_layout *layout = &heap->space.layout;
	u64 stale = kgc_ref_bits(ref) & kgc_all_colours(layout) & ~heap->phase.colours;
	unsigned long offset = kgc_ref_object(layout, ref);
	const struct kgc_tables *tables;
	struct kgc_region *region;
	struct kgc_table table;

	tables = stale ? kgc_tables_select(heap->tables, layout, offset, stale, &table) : NULL;
	if (tables) {
		const u32 *entry = kgc_table_entry(&table, offset & (layout->region_bytes - 1));

		if (!entry)
			return NULL;
		offset = kgc_entry_object(tables, layout, *entry);
	}
	region = kgc_space_region(&heap->space, offset);
	if (!region || kgc_region_state(region) > KGC_OLD ||
	    (offset - region->offset) / KGC_WORD_BYTES >= region->nr_starts)
		return NULL;
	*object = offset;
	return region;
}

/* The colours that the collector leaves on a reference into generation @gen. */
static inline u64 kgc_good_colours(const struct kgc_heap *heap, int gen)
{
	if (gen == KGC_OLD)
		return heap->phase.colours & kgc_colours(&heap->space.layout, KGC_OLD);
	return heap->phase.colours;
}

static inline u64 kgc_colours_for(const struct kgc_heap *heap, const struct kgc_region *region)
{
	return kgc_good_colours(heap, READ_ONCE(region->state));
}

/* Scans grey objects of generation @gen from the marker's own stack, for a short while. */
void kgc_scan_tasks(struct kgc_marker *marker, int gen);

/*
 * Visits the slots with a young colour in [@from, @to) of an old region, for the
 * valid object at @at. Returns the object's size, or 0 if the heap has failed.
 */
size_t kgc_scan_remembered(struct kgc_marker *marker, struct kgc_region *region, unsigned long at,
			   unsigned long from, unsigned long to);

/* Visits again the slot at @offset, which a marker has visited before. */
void kgc_scan_slot(struct kgc_marker *marker, unsigned long offset, u32 kind);

/* Marks from a reference outside the heap, called @what in messages. Returns it healed. */
kgc_ref_t kgc_scan_ref(struct kgc_marker *marker, kgc_ref_t ref, const char *what);

#endif /* KGC_GC_SCAN_H */
