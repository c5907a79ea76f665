// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/slab.h>
#include <linux/string.h>

#include "heap/commit.h"
#include "heap/span.h"

static size_t bitmap_bytes(const struct kgc_space *space)
{
	return space->layout.region_bytes / KGC_WORD_BYTES / BITS_PER_BYTE;
}

void kgc_region_dismantle(struct kgc_space *space, struct kgc_region *region)
{
	if (region->bitmaps)
		atomic_long_sub(2 * bitmap_bytes(space), &space->metadata);
	kvfree(region->bitmaps);
	kgc_region_drop_residents(region);
	region->view = NULL;
	region->huge = false;
	region->inherited = false;
	region->bitmaps = NULL;
}

static void release_huge(struct kgc_space *space, struct kgc_region *region)
{
	struct kgc_region *part, *first = kgc_first_part(space, region);

	kgc_for_each_part(space, part, first)
		kgc_region_publish(part, KGC_REGION_FREE);
	if (first->view)
		kgc_memory_release(space->memory, first->offset, KGC_HUGE_BYTES, first->view);
	kgc_for_each_part(space, part, first)
		kgc_region_dismantle(space, part);
	kgc_span_release_huge(space, first->offset);
}

void kgc_region_release(struct kgc_space *space, struct kgc_region *region)
{
	unsigned long at;

	if (region->huge) {
		release_huge(space, region);
		return;
	}
	for (at = 0; at < region->bytes; at += space->layout.region_bytes)
		kgc_region_publish(kgc_space_region(space, region->offset + at), KGC_REGION_FREE);
	if (region->view || region->inherited)
		kgc_memory_release(space->memory, region->offset, region->bytes, region->view);
	kgc_region_dismantle(space, region);
	kgc_span_release(space, region->offset, region->bytes);
}

bool kgc_region_add_bitmaps(struct kgc_space *space, struct kgc_region *region)
{
	if (region->large) {
		region->nr_starts = 1;
		memset(region->large_bitmaps, 0, sizeof(region->large_bitmaps));
		region->marks = &region->large_bitmaps[0];
		region->valid = &region->large_bitmaps[1];
		return true;
	}
	region->bitmaps = kvzalloc(2 * bitmap_bytes(space), KGC_GFP_QUIET);
	if (!region->bitmaps)
		return false;
	atomic_long_add(2 * bitmap_bytes(space), &space->metadata);
	region->nr_starts = region->bytes / KGC_WORD_BYTES;
	region->marks = region->bitmaps;
	region->valid = region->bitmaps + BITS_TO_LONGS(region->nr_starts);
	return true;
}

void kgc_region_set_extent(struct kgc_region *region, size_t bytes, bool large)
{
	WRITE_ONCE(region->head, region);
	WRITE_ONCE(region->bytes, bytes);
	region->committed = bytes;
	region->large = large;
}

struct kgc_region *kgc_region_commit(struct kgc_space *space, size_t bytes, bool large)
{
	struct kgc_region *region = kgc_span_reserve(space, bytes);

	if (!region)
		return NULL;
	kgc_region_set_extent(region, bytes, large);
	region->view = kgc_memory_commit(space->memory, region->offset, bytes);
	if (region->view && kgc_region_add_bitmaps(space, region))
		return region;
	kgc_region_release(space, region);
	return NULL;
}

struct kgc_region *kgc_region_commit_huge(struct kgc_space *space, bool may_wait)
{
	struct kgc_region *part, *first = kgc_span_reserve_huge(space);
	void *view = first ? kgc_memory_commit_huge(space->memory, first->offset, may_wait) : NULL;
	bool complete = view;

	for (part = first; part && complete; part = kgc_next_part(space, part)) {
		kgc_region_set_extent(part, space->layout.region_bytes, false);
		part->huge = true;
		part->view = view + (part->offset - first->offset);
		complete = kgc_region_add_bitmaps(space, part);
	}
	if (first && !complete)
		release_huge(space, first);
	return complete ? first : NULL;
}
