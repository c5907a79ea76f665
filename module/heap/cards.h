/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The two card tables. Threads dirty one while the collector reads the other.
 *
 * Every old slot with a young colour lies on a dirty card. Any other card may be
 * dirty too, since threads do not look at generations. The pages of a table exist
 * while a region that they cover is present.
 */
#ifndef KGC_HEAP_CARDS_H
#define KGC_HEAP_CARDS_H

#include "heap/space.h"

#define KGC_CARD_BYTES		BIT(KGC_CARD_SHIFT)

/* Scans take cards a cache line at a time. */
#define KGC_CARD_LINE		64
#define KGC_CARD_LINE_BYTES	(KGC_CARD_LINE * KGC_CARD_BYTES)

/* Both are called while @region counts as absent. */
int kgc_cards_attach(struct kgc_space *space, struct kgc_region *region);
void kgc_cards_detach(struct kgc_space *space, struct kgc_region *region);

/* @offset lies in a region that is in use. */
static inline u8 *kgc_card(const struct kgc_space *space, unsigned int table, unsigned long offset)
{
	const struct kgc_region *region = kgc_space_region(space, offset);

	return region->cards[table] + ((offset - region->offset) >> KGC_CARD_SHIFT);
}

static inline void kgc_card_dirty(const struct kgc_space *space, unsigned int table,
				  unsigned long offset)
{
	WRITE_ONCE(*kgc_card(space, table, offset), 1);
}

static inline void kgc_cards_dirty(const struct kgc_space *space, unsigned int table,
				   unsigned long offset, size_t bytes)
{
	unsigned long end = offset + bytes;

	for (offset &= ~(KGC_CARD_BYTES - 1); offset < end; offset += KGC_CARD_BYTES)
		kgc_card_dirty(space, table, offset);
}

/* The first line in [@at, @end) of @region that has a dirty card, or else @end. */
unsigned long kgc_cards_find_line(const struct kgc_space *space, unsigned int table,
				  const struct kgc_region *region, unsigned long at,
				  unsigned long end);

/* A bit for each dirty card in the line that starts at @offset. */
u64 kgc_cards_read_line(const struct kgc_space *space, unsigned int table, unsigned long offset);

/* No thread may be using @table. */
void kgc_cards_clean(const struct kgc_space *space, unsigned int table,
		     const struct kgc_region *region);

#endif /* KGC_HEAP_CARDS_H */
