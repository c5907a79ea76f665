// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "alloc/holes.h"

/* A hole of this size holds enough objects to pay for the system call that makes it a TLAB. */
#define GOOD_HOLE_BYTES		512

/* The stacks of an ordinary program hold fewer regions than this. */
#define MANY_REGIONS		16

/* A small heap has fewer in all, and cannot spare more than this share of them. */
#define MANY_SHARE		4

/* A heap counts as full when less than this share of it is not live. It has promised 85%. */
#define FULL_SHARE		8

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

/**
 * struct survey - the holes of a region
 * @good_bytes: The sum of those that make good TLABs.
 * @largest: The largest.
 * @largest_kept: The same within the pages that objects touch, which no trim takes away.
 */
struct survey {
	size_t good_bytes;
	size_t largest;
	size_t largest_kept;
};

static void count_hole(struct survey *survey, unsigned long start, unsigned long end)
{
	unsigned long first_page = ALIGN(start, PAGE_SIZE), last_page = ALIGN_DOWN(end, PAGE_SIZE);
	size_t bytes = end - start;

	survey->good_bytes += bytes >= GOOD_HOLE_BYTES ? bytes : 0;
	survey->largest = max(survey->largest, bytes);
	if (first_page < last_page)
		bytes = max(first_page - start, end - last_page);
	survey->largest_kept = max(survey->largest_kept, bytes);
}

static struct survey survey_of(const struct kgc_region *region)
{
	struct survey survey = {};
	unsigned long at, end = 0;
	size_t bytes;

	kgc_for_each_object(region, at, bytes) {
		count_hole(&survey, end, at);
		end = at + bytes;
	}
	count_hole(&survey, end, region->bytes);
	return survey;
}

static bool is_roomy(const struct kgc_region *region, const struct survey *survey)
{
	return survey->good_bytes > region->bytes / 2;
}

bool kgc_region_is_roomy(const struct kgc_region *region)
{
	struct survey survey = survey_of(region);

	return is_roomy(region, &survey);
}

void kgc_holes_add(struct kgc_holes *holes, struct kgc_region *region)
{
	struct survey survey = survey_of(region);
	bool roomy = is_roomy(region, &survey);

	if (survey.largest < KGC_MIN_OBJECT_BYTES)
		return;
	region->largest_hole = survey.largest;
	region->largest_kept_hole = survey.largest_kept;
	spin_lock(&holes->lock);
	list_add_tail(&region->link, roomy ? &holes->roomy : &holes->cramped);
	WRITE_ONCE(holes->nr_roomy, holes->nr_roomy + roomy);
	spin_unlock(&holes->lock);
}

bool kgc_holes_are_many(const struct kgc_holes *holes)
{
	const struct kgc_space *space = &holes->eden->heap->space;
	unsigned long count = READ_ONCE(holes->nr_roomy);

	return count >= MANY_REGIONS ||
	       count * space->layout.region_bytes > READ_ONCE(space->max_bytes) / MANY_SHARE;
}

bool kgc_holes_exist(const struct kgc_holes *holes)
{
	return !list_empty(&holes->roomy) || !list_empty(&holes->cramped);
}

/**
 * struct need - what a thread asks of a region
 * @bytes: A hole of this size.
 * @spare: How much it may commit to undo a trim.
 * @thrift: What it makes do with.
 * @takes_trimmed: Whether that includes a region that has to stay trimmed.
 */
struct need {
	size_t bytes;
	size_t spare;
	enum kgc_thrift thrift;
	bool takes_trimmed;
};

/*
 * Copies may have gone into the evacuation reserve, and filling the holes that they left would
 * use it up for good. That is better only than refusing a thread while the heap is not full.
 */
static struct need need_for(struct kgc_heap *heap, size_t bytes, enum kgc_thrift thrift,
			    size_t limit)
{
	size_t used = kgc_space_used(&heap->space), max_bytes = READ_ONCE(heap->space.max_bytes);
	bool full = READ_ONCE(heap->stats.total.bytes_live) >= max_bytes - max_bytes / FULL_SHARE;

	if (thrift == KGC_USE_SPARSE && used > kgc_space_mutator_limit(&heap->space))
		thrift = KGC_USE_ROOMY;
	return (struct need){ bytes, limit - min(limit, used), thrift, !full };
}

static bool can_refill(const struct kgc_region *region, const struct need *need)
{
	return region->bytes - region->committed <= need->spare;
}

static bool is_half_empty(const struct kgc_region *region)
{
	return atomic_long_read(&region->live_bytes) < region->committed / 2;
}

static size_t sum_half_empty(const struct list_head *list)
{
	const struct kgc_region *region;
	size_t bytes = 0;

	list_for_each_entry(region, list, link) {
		if (is_half_empty(region))
			bytes += region->committed - atomic_long_read(&region->live_bytes);
		cond_resched();
	}
	return bytes;
}

size_t kgc_holes_bytes(const struct kgc_holes *holes)
{
	return sum_half_empty(&holes->roomy) + sum_half_empty(&holes->cramped);
}

static bool will_do(const struct kgc_region *region, bool roomy, const struct need *need)
{
	bool whole = can_refill(region, need);

	if ((!whole && !need->takes_trimmed) ||
	    need->bytes > (whole ? region->largest_hole : region->largest_kept_hole))
		return false;
	return (roomy && whole) || need->thrift == KGC_USE_ANY ||
	       (need->thrift == KGC_USE_SPARSE && is_half_empty(region));
}

/* While no cycle runs only the caller changes the lists, so it can walk them unlocked. */
static struct kgc_region *find(struct kgc_holes *holes, bool roomy, const struct need *need)
{
	struct kgc_region *region;

	if (!roomy && need->thrift == KGC_USE_ROOMY)
		return NULL;
	list_for_each_entry(region, roomy ? &holes->roomy : &holes->cramped, link) {
		if (will_do(region, roomy, need))
			return region;
		cond_resched();
	}
	return NULL;
}

static bool reopen(struct kgc_holes *holes, const struct need *need, size_t limit)
{
	struct kgc_space *space = &holes->eden->heap->space;
	struct kgc_region *roomy = find(holes, true, need);
	struct kgc_region *region = roomy ?: find(holes, false, need);

	if (!region || (can_refill(region, need) && !kgc_space_refill(space, region, limit)) ||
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

bool kgc_holes_reopen(struct kgc_holes *holes, size_t bytes, enum kgc_thrift thrift, size_t limit)
{
	struct need need = need_for(holes->eden->heap, bytes, thrift, limit);

	if (thrift != KGC_USE_ANY && holes->owe_reserve &&
	    kgc_space_is_short(&holes->eden->heap->space))
		return false;
	if (reopen(holes, &need, limit))
		return true;
	/* The cgroup or the quota may refuse pages that the heap's own limit allows. */
	need.spare = 0;
	return thrift == KGC_USE_ANY && reopen(holes, &need, limit);
}
