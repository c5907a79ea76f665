// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "heap/cards.h"
#include "mark/remembered.h"
#include "mark/scan.h"

/* Regions to look through under the lock before letting go of it. */
#define SEARCH_REGIONS	8

static unsigned int read_table(const struct kgc_heap *heap)
{
	return !heap->phase.card_table;
}

/* No card leads to these; see region.h. */
static void mark_residents(struct kgc_marking *marking)
{
	struct kgc_region *region;
	unsigned long index, bit;

	kgc_for_each_region(&marking->heap->space, region, index) {
		if (!region->residents)
			continue;
		for_each_set_bit(bit, region->residents, region->nr_starts)
			kgc_mark(kgc_driver_marker(marking), region,
				 region->offset + bit * KGC_WORD_BYTES);
		cond_resched();
	}
}

void kgc_remembered_begin(struct kgc_marking *marking)
{
	struct kgc_space *space = &marking->heap->space;

	mark_residents(marking);
	marking->card_cursor = 0;
	WRITE_ONCE(marking->card_end,
		   READ_ONCE(space->nr_regions) << space->layout.region_shift);
}

/* Advances the cursor within one region. Returns the old holder of a dirty line, or NULL. */
static struct kgc_region *search(struct kgc_marking *marking, unsigned long *line)
{
	struct kgc_space *space = &marking->heap->space;
	unsigned long from = marking->card_cursor;
	unsigned long next = ALIGN(from + 1, space->layout.region_bytes);
	struct kgc_region *region = kgc_space_holder(space, from);
	unsigned long end;

	lockdep_assert_held(&marking->card_lock);
	marking->card_cursor = next;
	/* An inherited region had no dirty card after the swap, so one now is forged. */
	if (!region || region->state != KGC_OLD || region->inherited)
		return NULL;
	end = min(next - region->offset, region->bytes);
	*line = kgc_cards_find_line(space, read_table(marking->heap), region,
				    from - region->offset, end);
	if (*line == end)
		return NULL;
	marking->card_cursor = region->offset + *line + KGC_CARD_LINE_BYTES;
	return region;
}

static struct kgc_region *claim(struct kgc_marking *marking, unsigned long *line)
{
	struct kgc_region *region = NULL;
	int i;

	spin_lock(&marking->card_lock);
	for (i = 0; i < SEARCH_REGIONS && !region && marking->card_cursor < marking->card_end; i++)
		region = search(marking, line);
	if (marking->card_cursor >= marking->card_end)
		WRITE_ONCE(marking->card_end, 0);
	spin_unlock(&marking->card_lock);
	return region;
}

static void scan_cards(struct kgc_marker *marker, struct kgc_region *region, unsigned long from,
		       unsigned long to)
{
	unsigned long end = min_t(unsigned long, to / KGC_WORD_BYTES, region->nr_starts);
	unsigned long before = min(from / KGC_WORD_BYTES + 1, end);
	unsigned long bit = find_last_bit(region->valid, before);

	if (bit == before)
		bit = find_next_bit(region->valid, end, before);
	while (bit < end) {
		size_t bytes = kgc_scan_remembered(marker, region, bit * KGC_WORD_BYTES, from, to);

		if (!bytes)
			return;
		bit = find_next_bit(region->valid, end, bit + bytes / KGC_WORD_BYTES);
	}
}

bool kgc_remembered_scan_some(struct kgc_marker *marker)
{
	struct kgc_heap *heap = marker->heap;
	unsigned long line, dirty, first, end;
	struct kgc_region *region;

	if (!READ_ONCE(marker->marking->card_end))
		return false;
	region = claim(marker->marking, &line);
	if (!region)
		return true;

	dirty = kgc_cards_read_line(&heap->space, read_table(heap), region->offset + line);
	marker->cards += hweight64(dirty);
	for (first = find_first_bit(&dirty, KGC_CARD_LINE); first < KGC_CARD_LINE;
	     first = find_next_bit(&dirty, KGC_CARD_LINE, end)) {
		end = find_next_zero_bit(&dirty, KGC_CARD_LINE, first);
		scan_cards(marker, region, line + first * KGC_CARD_BYTES,
			   line + end * KGC_CARD_BYTES);
	}
	return true;
}
