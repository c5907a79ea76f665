/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Giving regions their addresses, pages and bitmaps, and taking those away. This is for space.c,
 * which keeps the budget. The regions that share a huge page are its parts.
 */
#ifndef KGC_HEAP_COMMIT_H
#define KGC_HEAP_COMMIT_H

#include "heap/space.h"

/* Both return a free region, which for a huge page is its first part, or NULL. */
struct kgc_region *kgc_region_commit(struct kgc_space *space, size_t bytes, bool large);
struct kgc_region *kgc_region_commit_huge(struct kgc_space *space, bool may_wait);

/* A part of a huge page takes the others with it. */
void kgc_region_release(struct kgc_space *space, struct kgc_region *region);

/* The steps of those, for a region whose pages come and go in another way. */
void kgc_region_set_extent(struct kgc_region *region, size_t bytes, bool large);
bool kgc_region_add_bitmaps(struct kgc_space *space, struct kgc_region *region);
void kgc_region_dismantle(struct kgc_space *space, struct kgc_region *region);

/* The first region of the huge page that @region is a part of. */
static inline struct kgc_region *kgc_first_part(const struct kgc_space *space,
						const struct kgc_region *region)
{
	return kgc_space_region(space, ALIGN_DOWN(region->offset, KGC_HUGE_BYTES));
}

static inline struct kgc_region *kgc_next_part(const struct kgc_space *space,
					       const struct kgc_region *part)
{
	unsigned long offset = part->offset + space->layout.region_bytes;

	return IS_ALIGNED(offset, KGC_HUGE_BYTES) ? NULL : kgc_space_region(space, offset);
}

#define kgc_for_each_part(space, part, region) \
	for (part = kgc_first_part(space, region); part; part = kgc_next_part(space, part))

#endif /* KGC_HEAP_COMMIT_H */
