// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/string.h>

#include "heap/cards.h"
#include "os/memory.h"

/* The span that one page of cards covers; never less than a region. */
#define PAGE_SPAN	(PAGE_SIZE << KGC_CARD_SHIFT)

static unsigned long page_offset_of(const struct kgc_space *space, unsigned int table,
				    const struct kgc_region *region)
{
	return kgc_layout_cards(&space->layout, table) + region->offset / PAGE_SPAN * PAGE_SIZE;
}

static unsigned long place_in_page(const struct kgc_region *region)
{
	return region->offset % PAGE_SPAN >> KGC_CARD_SHIFT;
}

static u8 *page_of(const struct kgc_region *region, unsigned int table)
{
	return region->cards[table] - place_in_page(region);
}

/* A present region whose cards are in the same pages as those of @region. */
static struct kgc_region *sharer(const struct kgc_space *space, const struct kgc_region *region)
{
	unsigned long first = ALIGN_DOWN(region->offset, PAGE_SPAN) >> space->layout.region_shift;
	unsigned long end = first + (PAGE_SPAN >> space->layout.region_shift);
	unsigned long index = find_next_bit(space->present, end, first);

	return index < end ? space->regions[index] : NULL;
}

int kgc_cards_attach(struct kgc_space *space, struct kgc_region *region)
{
	struct kgc_region *other = sharer(space, region);
	u8 *pages[2];
	int table;

	lockdep_assert_held(&space->span_lock);
	for (table = 0; table < 2; table++) {
		pages[table] = other ? page_of(other, table) :
			kgc_memory_commit(space->memory, page_offset_of(space, table, region),
					  PAGE_SIZE);
		if (pages[table])
			continue;
		if (table)
			kgc_memory_release(space->memory, page_offset_of(space, 0, region),
					   PAGE_SIZE, pages[0]);
		return -ENOMEM;
	}
	if (!other)
		atomic_long_add(2 * PAGE_SIZE, &space->metadata);
	for (table = 0; table < 2; table++)
		region->cards[table] = pages[table] + place_in_page(region);
	return 0;
}

void kgc_cards_detach(struct kgc_space *space, struct kgc_region *region)
{
	int table;

	lockdep_assert_held(&space->span_lock);
	if (sharer(space, region))
		return;
	for (table = 0; table < 2; table++)
		kgc_memory_release(space->memory, page_offset_of(space, table, region), PAGE_SIZE,
				   page_of(region, table));
	atomic_long_sub(2 * PAGE_SIZE, &space->metadata);
}

static bool line_is_dirty(const u8 *cards)
{
	const u64 *words = (const u64 *)cards;

	return READ_ONCE(words[0]) | READ_ONCE(words[1]) | READ_ONCE(words[2]) |
	       READ_ONCE(words[3]) | READ_ONCE(words[4]) | READ_ONCE(words[5]) |
	       READ_ONCE(words[6]) | READ_ONCE(words[7]);
}

unsigned long kgc_cards_find_line(const struct kgc_space *space, unsigned int table,
				  const struct kgc_region *region, unsigned long at,
				  unsigned long end)
{
	const u8 *cards = NULL;

	for (; at < end; at += KGC_CARD_LINE_BYTES, cards += KGC_CARD_LINE) {
		/* The tails of a large object have cards of their own. */
		if (!cards || IS_ALIGNED(at, space->layout.region_bytes))
			cards = kgc_card(space, table, region->offset + at);
		if (line_is_dirty(cards))
			return at;
	}
	return end;
}

u64 kgc_cards_read_line(const struct kgc_space *space, unsigned int table, unsigned long offset)
{
	const u8 *cards = kgc_card(space, table, offset);
	u64 dirty = 0;
	int i;

	for (i = 0; i < KGC_CARD_LINE; i++)
		dirty |= (u64)!!READ_ONCE(cards[i]) << i;
	return dirty;
}

void kgc_cards_clean(const struct kgc_space *space, unsigned int table,
		     const struct kgc_region *region)
{
	size_t at, step = space->layout.region_bytes;

	for (at = 0; at < region->bytes; at += step) {
		memset(kgc_card(space, table, region->offset + at), 0, step >> KGC_CARD_SHIFT);
		cond_resched();
	}
}
