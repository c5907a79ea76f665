// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "alloc/holes.h"

/* Holes make good TLABs if they are this large on average. */
#define MIN_HOLE_BYTES		SZ_1K

/* The stacks of an ordinary program hold fewer regions than this. */
#define MANY_REGIONS		16

void kgc_holes_init(struct kgc_holes *holes, struct kgc_eden *eden)
{
	holes->eden = eden;
	spin_lock_init(&holes->lock);
	kgc_holes_forget(holes);
}

void kgc_holes_forget(struct kgc_holes *holes)
{
	spin_lock(&holes->lock);
	INIT_LIST_HEAD(&holes->roomy);
	INIT_LIST_HEAD(&holes->cramped);
	WRITE_ONCE(holes->nr_roomy, 0);
	spin_unlock(&holes->lock);
}

bool kgc_region_is_roomy(const struct kgc_region *region, unsigned long objects)
{
	return atomic_long_read(&region->live_bytes) < region->bytes / 2 &&
	       objects <= region->bytes / MIN_HOLE_BYTES;
}

static size_t largest_hole(const struct kgc_region *region)
{
	unsigned long at, end = 0;
	size_t bytes, largest = 0;

	kgc_for_each_object(region, at, bytes) {
		largest = max(largest, at - end);
		end = at + bytes;
	}
	return max(largest, region->bytes - end);
}

void kgc_holes_add(struct kgc_holes *holes, struct kgc_region *region)
{
	bool roomy = kgc_region_is_roomy(region, bitmap_weight(region->valid, region->nr_starts));

	region->largest_hole = largest_hole(region);
	if (region->largest_hole < KGC_MIN_OBJECT_BYTES)
		return;
	spin_lock(&holes->lock);
	list_add_tail(&region->link, roomy ? &holes->roomy : &holes->cramped);
	WRITE_ONCE(holes->nr_roomy, holes->nr_roomy + roomy);
	spin_unlock(&holes->lock);
}

bool kgc_holes_are_many(const struct kgc_holes *holes)
{
	return READ_ONCE(holes->nr_roomy) >= MANY_REGIONS;
}

bool kgc_holes_exist(const struct kgc_holes *holes)
{
	return !list_empty(&holes->roomy) || !list_empty(&holes->cramped);
}

/* While no cycle runs only the caller changes the lists, so it can walk them unlocked. */
static struct kgc_region *find(struct kgc_holes *holes, struct list_head *list, size_t bytes,
			       size_t limit)
{
	size_t used = kgc_space_used(&holes->eden->heap->space);
	struct kgc_region *region;

	list_for_each_entry(region, list, link) {
		if (region->largest_hole >= bytes &&
		    region->bytes - region->committed <= limit - min(limit, used))
			return region;
		cond_resched();
	}
	return NULL;
}

bool kgc_holes_reopen(struct kgc_holes *holes, size_t bytes, bool any, size_t limit)
{
	struct kgc_region *roomy = find(holes, &holes->roomy, bytes, limit);
	struct kgc_region *region = roomy ?:
				    any ? find(holes, &holes->cramped, bytes, limit) : NULL;

	if (!region || !kgc_space_refill(&holes->eden->heap->space, region, limit) ||
	    !kgc_region_make_residents(region, KGC_GFP_QUIET))
		return false;
	spin_lock(&holes->lock);
	list_del(&region->link);
	WRITE_ONCE(holes->nr_roomy, holes->nr_roomy - !!roomy);
	spin_unlock(&holes->lock);
	kgc_region_publish(region, KGC_YOUNG);
	kgc_eden_recycle(holes->eden, region);
	return true;
}
