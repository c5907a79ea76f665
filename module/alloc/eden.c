// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/string.h>

#include "alloc/eden.h"

void kgc_eden_init(struct kgc_eden *eden, struct kgc_heap *heap)
{
	eden->heap = heap;
	spin_lock_init(&eden->lock);
	INIT_LIST_HEAD(&eden->open);
}

static void close_locked(struct kgc_eden *eden)
{
	INIT_LIST_HEAD(&eden->open);
	eden->at = 0;
}

void kgc_eden_close(struct kgc_eden *eden)
{
	spin_lock(&eden->lock);
	close_locked(eden);
	spin_unlock(&eden->lock);
}

void kgc_eden_begin_cycle(struct kgc_eden *eden)
{
	spin_lock(&eden->lock);
	close_locked(eden);
	eden->fresh = true;
	WRITE_ONCE(eden->handed, 0);
	spin_unlock(&eden->lock);
}

void kgc_eden_end_cycle(struct kgc_eden *eden)
{
	struct kgc_region *region;
	unsigned long index;

	spin_lock(&eden->lock);
	eden->fresh = false;
	spin_unlock(&eden->lock);
	kgc_for_each_region(&eden->heap->space, region, index)
		WRITE_ONCE(region->fresh, false);
}

static bool is_trimmed(const struct kgc_region *region)
{
	return region->committed < region->bytes;
}

/*
 * Ends a walk at @at, unless an object starts there, since it would run on into garbage. A page
 * that a trim has taken reads as zeroes, and is left alone.
 */
static void end_walk_at(struct kgc_region *region, unsigned long at)
{
	if (at < region->bytes && !test_bit(at / KGC_WORD_BYTES, region->valid) &&
	    (!is_trimmed(region) || READ_ONCE(*kgc_region_word(region, at))))
		WRITE_ONCE(*kgc_region_word(region, at), 0);
}

void kgc_eden_recycle(struct kgc_eden *eden, struct kgc_region *region)
{
	unsigned long at;
	size_t bytes;

	kgc_space_will_write(&eden->heap->space, region->offset, region->bytes);
	if (is_trimmed(region))
		kgc_region_find_pages(region, region->pages);
	kgc_for_each_object(region, at, bytes)
		end_walk_at(region, at + bytes);
	region->walkable = true;
	region->age = 0;
	spin_lock(&eden->lock);
	list_add_tail(&region->link, &eden->open);
	spin_unlock(&eden->lock);
}

void kgc_eden_add(struct kgc_eden *eden, struct kgc_region *region)
{
	kgc_delay_point(KGC_PER_REGION);
	region->walkable = !region->large;
	spin_lock(&eden->lock);
	WRITE_ONCE(region->fresh, eden->fresh);
	kgc_region_publish(region, KGC_YOUNG);
	if (region->large)
		WRITE_ONCE(eden->handed, eden->handed + region->bytes);
	else
		list_add_tail(&region->link, &eden->open);
	spin_unlock(&eden->lock);
}

/* Moves eden->at past pages that may not be used. Returns where the next of those begins. */
static unsigned long find_pages(struct kgc_eden *eden, const struct kgc_region *region)
{
	unsigned long first, count = region->bytes / PAGE_SIZE;

	if (!is_trimmed(region))
		return region->bytes;
	first = find_next_bit(region->pages, count, eden->at / PAGE_SIZE);
	eden->at = max(eden->at, first * PAGE_SIZE);
	return find_next_zero_bit(region->pages, count, first) * PAGE_SIZE;
}

/* Moves eden->at to the next hole that suits @piece, and returns as much of it as is wanted. */
static size_t find_hole(struct kgc_eden *eden, struct kgc_region *region,
			const struct kgc_piece *piece)
{
	unsigned long limit;

	while ((limit = find_pages(eden, region)) > eden->at) {
		size_t skip = piece->aligned ? kgc_misalignment(eden->at) : 0;
		unsigned long bit = eden->at / KGC_WORD_BYTES;
		unsigned long end = min(eden->at + skip + piece->most, limit) / KGC_WORD_BYTES;
		size_t bytes = (find_next_bit(region->valid, end, bit) - bit) * KGC_WORD_BYTES;

		if (bytes >= skip + piece->least) {
			eden->at += skip;
			return bytes - skip;
		}
		eden->at += bytes ?: kgc_region_object_bytes(region, eden->at) ?: region->bytes;
	}
	return 0;
}

/* Returns the size of the piece; 0 if one region had none. */
static size_t carve_locked(struct kgc_eden *eden, struct kgc_piece *piece)
{
	struct kgc_region *region = list_first_entry(&eden->open, struct kgc_region, link);
	size_t bytes = find_hole(eden, region, piece);
	size_t taken = bytes;

	lockdep_assert_held(&eden->lock);
	if (bytes) {
		piece->start = region->offset + eden->at;
		set_bit(eden->at / KGC_WORD_BYTES, region->valid);
		end_walk_at(region, eden->at + bytes);
		/* An object with pages of its own faults once it has moved, whatever stays. */
		if (eden->heap->stress)
			taken = ALIGN(eden->at + bytes, PAGE_SIZE) - eden->at;
		eden->at += taken;
		WRITE_ONCE(eden->handed, eden->handed + taken);
	}
	if (eden->at >= region->bytes) {
		list_del(&region->link);
		eden->at = 0;
	}
	return bytes;
}

size_t kgc_eden_carve(struct kgc_eden *eden, struct kgc_piece *piece)
{
	size_t bytes = 0;

	while (!bytes && kgc_eden_has_room(eden)) {
		spin_lock(&eden->lock);
		if (!list_empty(&eden->open))
			bytes = carve_locked(eden, piece);
		spin_unlock(&eden->lock);
	}
	return bytes;
}

void kgc_eden_make_medium(struct kgc_eden *eden, unsigned long start, u32 type, size_t payload)
{
	struct kgc_region *region = kgc_space_region(&eden->heap->space, start);
	u64 *words = kgc_region_word(region, start - region->offset);

	words[0] = kgc_header(type, payload, false);
	memset(words + 1, 0, kgc_object_bytes(payload) - KGC_HEADER_BYTES);
}

void kgc_eden_make_large(struct kgc_eden *eden, struct kgc_region *region, unsigned long at,
			 u32 type, size_t payload)
{
	*kgc_region_word(region, at) = kgc_header(type, payload, true);
	region->nr_starts = at / KGC_WORD_BYTES + 1;
	__set_bit(at / KGC_WORD_BYTES, region->valid);
	kgc_eden_add(eden, region);
}
