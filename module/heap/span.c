// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "heap/cards.h"
#include "heap/span.h"

/* Huge pages lie within this many times the heap's limit, and leave the rest to large objects. */
#define HUGE_REACH	2

/*
 * The heap starts at a very round address. That plus a small number is what many words add up to
 * by accident, so nothing lies there but a minimum heap, whose place is fixed.
 */
#define UNUSED_BYTES	KGC_HUGE_BYTES

static unsigned long lowest_region(const struct kgc_space *space)
{
	return space->min_bytes ? 0 : kgc_span_regions_for(space, UNUSED_BYTES);
}

static unsigned long total_regions(const struct kgc_space *space)
{
	return space->layout.heap_bytes >> space->layout.region_shift;
}

int kgc_span_init(struct kgc_space *space)
{
	size_t words = BITS_TO_LONGS(total_regions(space));

	mutex_init(&space->span_lock);
	space->regions = kvcalloc(total_regions(space), sizeof(*space->regions),
				  GFP_KERNEL_ACCOUNT);
	space->present = kvcalloc(words, sizeof(*space->present), GFP_KERNEL_ACCOUNT);
	space->touched = kvcalloc(words, sizeof(*space->touched), GFP_KERNEL_ACCOUNT);
	return space->regions && space->present && space->touched ? 0 : -ENOMEM;
}

void kgc_span_destroy(struct kgc_space *space)
{
	unsigned long index;

	for (index = 0; index < space->nr_regions; index++)
		kfree(space->regions[index]);
	kvfree(space->touched);
	kvfree(space->present);
	kvfree(space->regions);
}

static int make_present(struct kgc_space *space, unsigned long index)
{
	struct kgc_region *region = space->regions[index];

	lockdep_assert_held(&space->span_lock);
	if (!region) {
		region = kzalloc(sizeof(*region), KGC_GFP_OPTIONAL);
		if (!region)
			return -ENOMEM;
		region->state = KGC_REGION_FREE;
		region->offset = index << space->layout.region_shift;
		/* Pairs with the address dependency in kgc_space_region(). Litmus: region_table. */
		smp_store_release(&space->regions[index], region);
		if (index >= space->nr_regions)
			WRITE_ONCE(space->nr_regions, index + 1);
	}
	if (kgc_cards_attach(space, region))
		return -ENOMEM;
	__set_bit(index, space->present);
	__set_bit(index, space->touched);
	return 0;
}

static void make_absent(struct kgc_space *space, unsigned long first, unsigned long count)
{
	unsigned long index;

	lockdep_assert_held(&space->span_lock);
	for (index = first; index < first + count; index++) {
		__clear_bit(index, space->present);
		kgc_cards_detach(space, space->regions[index]);
		cond_resched();
	}
}

static struct kgc_region *reserve_at(struct kgc_space *space, unsigned long first,
				     unsigned long count)
{
	unsigned long done;

	if (first >= total_regions(space))
		return NULL;
	for (done = 0; done < count; done++) {
		if (make_present(space, first + done)) {
			make_absent(space, first, done);
			return NULL;
		}
		cond_resched();
	}
	return space->regions[first];
}

/* The lowest addresses come first, which keeps the tables indexed by region short. */
struct kgc_region *kgc_span_reserve(struct kgc_space *space, size_t bytes)
{
	unsigned long first, count = kgc_span_regions_for(space, bytes);
	unsigned long lowest = lowest_region(space), total = total_regions(space);
	struct kgc_region *region;

	mutex_lock(&space->span_lock);
	first = bitmap_find_next_zero_area(space->present, total, space->rover ?: lowest, count, 0);
	if (first >= total)
		first = bitmap_find_next_zero_area(space->present, total, lowest, count, 0);
	region = reserve_at(space, first, count);
	if (region && space->no_reuse)
		space->rover = first + count;
	mutex_unlock(&space->span_lock);
	return region;
}

struct kgc_region *kgc_span_reserve_at(struct kgc_space *space, unsigned long offset, size_t bytes)
{
	struct kgc_region *region;

	mutex_lock(&space->span_lock);
	region = reserve_at(space, kgc_span_regions_for(space, offset),
			    kgc_span_regions_for(space, bytes));
	mutex_unlock(&space->span_lock);
	return region;
}

/* Small pages leave a page table behind, through which a huge one could be mapped only in parts. */
struct kgc_region *kgc_span_reserve_huge(struct kgc_space *space)
{
	unsigned long first, count = kgc_span_regions_for(space, KGC_HUGE_BYTES);
	unsigned long reach = HUGE_REACH * kgc_span_regions_for(space, READ_ONCE(space->max_bytes));
	unsigned long lowest = lowest_region(space);
	struct kgc_region *region = NULL;

	reach = min(reach, total_regions(space));
	mutex_lock(&space->span_lock);
	first = bitmap_find_next_zero_area(space->touched, reach, lowest, count, count - 1);
	if (first >= reach)
		first = bitmap_find_next_zero_area(space->present, reach, lowest, count, count - 1);
	if (first < reach)
		region = reserve_at(space, first, count);
	mutex_unlock(&space->span_lock);
	return region;
}

void kgc_span_release(struct kgc_space *space, unsigned long offset, size_t bytes)
{
	unsigned long first = kgc_span_regions_for(space, offset);

	mutex_lock(&space->span_lock);
	make_absent(space, first, kgc_span_regions_for(space, offset + bytes) - first);
	mutex_unlock(&space->span_lock);
}

void kgc_span_release_huge(struct kgc_space *space, unsigned long offset)
{
	unsigned long first = kgc_span_regions_for(space, offset);
	unsigned long count = kgc_span_regions_for(space, KGC_HUGE_BYTES);

	mutex_lock(&space->span_lock);
	make_absent(space, first, count);
	bitmap_clear(space->touched, first, count);
	mutex_unlock(&space->span_lock);
}
