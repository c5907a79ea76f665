// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "heap/region.h"

/* A walk leaves a bit this often, so that no stretch is walked twice. */
#define HINT_BYTES	SZ_1K

/* Within that distance of its goal it leaves them this often, since roots come in clusters. */
#define NEAR_HINT_BYTES	64

/* From the object at @start, which is valid or the start of a buffer. */
static unsigned long walk_to(struct kgc_region *region, unsigned long start, unsigned long at)
{
	unsigned long hinted = start;
	size_t bytes = 0;
	u64 previous = 0;

	for (;;) {
		u64 header = READ_ONCE(*kgc_region_word(region, start));

		/* Runs of one type are common, and this takes the load off the critical path. */
		if (header != previous || !bytes)
			bytes = kgc_region_fit(region, start, header);
		if (!bytes || bytes > region->bytes - start)
			return KGC_NO_OBJECT;
		if (start - hinted >= (at - start < HINT_BYTES ? NEAR_HINT_BYTES : HINT_BYTES)) {
			set_bit(start / KGC_WORD_BYTES, region->valid);
			hinted = start;
		}
		if (at < start + bytes)
			return start;
		if (!region->walkable)
			return KGC_NO_OBJECT;
		previous = header;
		start += bytes;
	}
}

unsigned long kgc_region_find(struct kgc_region *region, unsigned long at)
{
	unsigned long limit = min_t(unsigned long, at / KGC_WORD_BYTES + 1, region->nr_starts);
	unsigned long bit = find_last_bit(region->valid, limit);

	if (at >= region->bytes || bit == limit)
		return KGC_NO_OBJECT;
	return walk_to(region, bit * KGC_WORD_BYTES, at);
}

unsigned long kgc_region_next(const struct kgc_region *region, unsigned long at, size_t *bytes)
{
	unsigned long bit = at / KGC_WORD_BYTES;

	if (region->walkable && at && bit < region->nr_starts) {
		*bytes = kgc_region_object_bytes(region, at);
		if (*bytes)
			return at;
	}
	for_each_set_bit_from(bit, region->valid, region->nr_starts) {
		*bytes = kgc_region_object_bytes(region, bit * KGC_WORD_BYTES);
		if (*bytes)
			return bit * KGC_WORD_BYTES;
	}
	return KGC_NO_OBJECT;
}

size_t kgc_region_find_pages(const struct kgc_region *region, unsigned long *pages)
{
	unsigned long at;
	size_t bytes;

	bitmap_zero(pages, KGC_MAX_REGION_PAGES);
	kgc_for_each_object(region, at, bytes)
		bitmap_set(pages, at / PAGE_SIZE,
			   (at + bytes - 1) / PAGE_SIZE - at / PAGE_SIZE + 1);
	return bitmap_weight(pages, KGC_MAX_REGION_PAGES) * PAGE_SIZE;
}

bool kgc_region_make_residents(struct kgc_region *region, gfp_t gfp)
{
	region->residents = kvmalloc(region->nr_starts / BITS_PER_BYTE, gfp);
	if (region->residents)
		bitmap_copy(region->residents, region->valid, region->nr_starts);
	return region->residents;
}

void kgc_region_drop_residents(struct kgc_region *region)
{
	kvfree(region->residents);
	region->residents = NULL;
}

void kgc_region_end_marking(struct kgc_region *region)
{
	if (region->residents &&
	    !bitmap_and(region->residents, region->residents, region->marks, region->nr_starts))
		kgc_region_drop_residents(region);
	swap(region->marks, region->valid);
	bitmap_zero(region->marks, region->nr_starts);
	atomic_long_set(&region->live_bytes, atomic_long_xchg(&region->marked_bytes, 0));
	region->walkable = false;
	region->awaited = false;
}
