/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The regions of a heap, and the memory behind them.
 *
 * A region is absent, pooled or in use. The budget counts pages and not regions,
 * so a large object or a trimmed region costs what it holds. A struct kgc_region
 * lasts as long as the heap, so its state can be read at any time; the rest of it
 * only by those who know that it stays in use.
 *
 * A busy heap grows by huge pages. One goes back when all of its regions are free, and is split
 * when a part of it has to, unless the host refuses or threads allocate in it.
 *
 * The minimum heap is the regions at the start of the span that never give a page back. A trim
 * still takes their empty pages out of the budget, or a heap with no free region could never
 * compact.
 */
#ifndef KGC_HEAP_SPACE_H
#define KGC_HEAP_SPACE_H

#include <linux/gfp.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>

#include "heap/layout.h"
#include "heap/region.h"
#include "os/memory.h"
#include "os/pressure.h"

/* For the collector's own memory, where it has a way on without. */
#define KGC_GFP_OPTIONAL	kgc_pressure_gfp(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)

/* Regions are taken from the first of these that has any, except for the last. */
enum {
	KGC_POOL_MIN,		/* in the minimum heap */
	KGC_POOL_PARTS,		/* in huge pages that are partly in use */
	KGC_POOL_HUGE,		/* in huge pages that are not */
	KGC_POOL_SMALL,		/* in small pages */
	KGC_POOL_LARGE,		/* of large objects that have died */
	KGC_POOLS
};

/**
 * struct kgc_space - all regions
 * @layout: The geometry.
 * @regions: By number. NULL until first used.
 * @nr_regions: Every region from this number on has always been absent.
 * @memory: The pages.
 * @max_bytes: The most that @used, @pooled and @growing may add up to, unless large objects
 *	need room that only the minimum heap or @unsplittable has.
 * @min_bytes: The length of the minimum heap.
 * @huge_limit: Huge pages are added only up to this total. It is 0 at first, and after one
 *	could not be had.
 * @no_reuse: Freed regions go straight back, and their addresses rest.
 * @lends: A forked child may share some pages. It changes only between cycles.
 * @lock: Guards the pools and the counts that follow.
 * @pools: Free regions that are still committed, with clear bitmaps, latest first.
 * @used: The memory of the regions in use.
 * @pooled: That of the regions in all pools.
 * @large_pooled: The part of that in %KGC_POOL_LARGE.
 * @min_pooled: The part of that within the minimum heap.
 * @growing: The memory that is being committed for the pools.
 * @min_trimmed: The minimum heap's trimmed pages, which nothing can use.
 * @unsplittable: The free parts of huge pages that could not be split for a large object.
 * @returned: Memory given back so far.
 * @metadata: The memory of bitmaps, cards and forwarding tables.
 * @span_lock: Guards the rest, and the card pages. Taken before @lock.
 * @present: A bit for each region that is not absent.
 * @touched: The same, and for each that has had small pages.
 * @rover: Where to look for addresses under @no_reuse.
 */
struct kgc_space {
	struct kgc_layout layout;
	struct kgc_region **regions;
	unsigned long nr_regions;
	struct kgc_memory *memory;
	size_t max_bytes;
	size_t min_bytes;
	size_t huge_limit;
	bool no_reuse;
	bool lends;

	spinlock_t lock ____cacheline_aligned;	/* see above */
	struct list_head pools[KGC_POOLS];
	size_t used;
	size_t pooled;
	size_t large_pooled;
	size_t min_pooled;
	size_t growing;
	size_t min_trimmed;
	size_t unsplittable;
	u64 returned;
	atomic_long_t metadata;

	struct mutex span_lock;			/* see above */
	unsigned long *present;
	unsigned long *touched;
	unsigned long rover;
};

/* @space is zeroed, and takes @memory over. kgc_space_destroy() also undoes an init that failed. */
int kgc_space_init(struct kgc_space *space, const struct kgc_layout *layout, size_t max_bytes,
		   bool no_reuse, struct kgc_memory *memory);
void kgc_space_destroy(struct kgc_space *space);

/* Commits a minimum heap of up to @bytes in a space that has no regions yet. Fails with -ENOMEM. */
int kgc_space_commit_min(struct kgc_space *space, struct kgc_owner *owner, size_t bytes);

/*
 * Take a region, or the regions for a large object of @bytes, unless that brings
 * the memory in use above @limit. It is still free, and the caller's to publish. A
 * large one is zeroed.
 */
struct kgc_region *kgc_space_take(struct kgc_space *space, size_t limit);
struct kgc_region *kgc_space_take_large(struct kgc_space *space, size_t bytes, size_t limit);

/*
 * For when less than a region is left of max_bytes. Takes one that is trimmed to that rest, with
 * its pages at the start, unless they would be less than @least. For a moment the host may have
 * to supply a whole one.
 */
struct kgc_region *kgc_space_take_rest(struct kgc_space *space, size_t least);

/* Takes the place of @like, whose pages are there already. Nobody else uses @space yet. */
struct kgc_region *kgc_space_take_inherited(struct kgc_space *space, const struct kgc_region *like);

/* Nobody may touch the region's memory any more, and its marks are clear. */
void kgc_space_free(struct kgc_space *space, struct kgc_region *region);

/* Commits a region or a huge page for the pool, unless that brings the total above @limit. */
bool kgc_space_grow(struct kgc_space *space, size_t limit);

/* Gives a pooled region or huge page beyond the minimum heap back, if the total is above @limit. */
bool kgc_space_shrink(struct kgc_space *space, size_t limit);

/* Where a pass over the huge pages has got to, and the free parts that the host has refused. */
struct kgc_split_pass {
	unsigned long index;
	size_t refused;
};

/*
 * Gives back the free parts of the next huge page of a @pass, which starts out zeroed.
 * Returns false at the end, or if the total is not above @limit. It replaces views, so the
 * collector must be at rest. A page in which threads allocate stays as it is.
 */
bool kgc_space_split_next(struct kgc_space *space, struct kgc_split_pass *pass, size_t limit);

static inline size_t kgc_space_used(const struct kgc_space *space)
{
	return READ_ONCE(space->used);
}

/* How much memory the owner's threads may bring into use. The rest is kept for evacuation. */
size_t kgc_space_mutator_limit(const struct kgc_space *space);

/* The memory in use that leaves the reserve its last region, without which little can move. */
static inline size_t kgc_space_compactable_limit(const struct kgc_space *space)
{
	return READ_ONCE(space->max_bytes) - space->layout.region_bytes;
}

static inline bool kgc_space_is_short(const struct kgc_space *space)
{
	return kgc_space_used(space) > kgc_space_compactable_limit(space);
}

/*
 * Gives back the pages that no valid object touches, in the other parts of its huge page too. The
 * collector must be at rest, with no region open for copies. Returns false if that has to wait for
 * threads that allocate in the huge page.
 */
bool kgc_space_trim(struct kgc_space *space, struct kgc_region *region);

/* Undoes a trim, unless that brings the memory in use above @limit. The same holds. */
bool kgc_space_refill(struct kgc_space *space, struct kgc_region *region, size_t limit);

/* Precedes each write through a view to memory that was in use before the present cycle. */
static inline void kgc_space_will_write(const struct kgc_space *space, unsigned long offset,
					size_t bytes)
{
	if (unlikely(READ_ONCE(space->lends)))
		kgc_memory_unshare(space->memory, offset, bytes);
}

/* What the limit of a take applies to. Memory that is on its way to the pool cannot give way. */
static inline size_t kgc_space_charged(const struct kgc_space *space)
{
	return kgc_space_used(space) + READ_ONCE(space->growing);
}

static inline size_t kgc_space_pooled(const struct kgc_space *space)
{
	return READ_ONCE(space->pooled);
}

/* Regions that kgc_space_take() can use. */
static inline size_t kgc_space_ordinary_pooled(const struct kgc_space *space)
{
	size_t pooled = kgc_space_pooled(space);

	return pooled - min(pooled, READ_ONCE(space->large_pooled));
}

static inline size_t kgc_space_min_pooled(const struct kgc_space *space)
{
	return READ_ONCE(space->min_pooled);
}

static inline size_t kgc_space_usable(const struct kgc_space *space)
{
	return kgc_space_used(space) + kgc_space_pooled(space);
}

static inline size_t kgc_space_committed(const struct kgc_space *space)
{
	return kgc_space_usable(space) + READ_ONCE(space->min_trimmed);
}

/* The region around any @offset, in whatever state, or NULL. */
static inline struct kgc_region *kgc_space_region(const struct kgc_space *space,
						  unsigned long offset)
{
	if (offset >= space->layout.heap_bytes)
		return NULL;
	/* The span is a power of two, so this is all that it takes against speculation. */
	OPTIMIZER_HIDE_VAR(offset);
	offset &= space->layout.heap_bytes - 1;
	/* The address dependency pairs with the release in make_present(). Litmus: region_table. */
	return READ_ONCE(space->regions[offset >> space->layout.region_shift]);
}

/* The young or old region whose objects cover any @offset, or NULL. */
static inline struct kgc_region *kgc_space_holder(const struct kgc_space *space,
						  unsigned long offset)
{
	struct kgc_region *region = kgc_space_region(space, offset);

	if (region && kgc_region_state(region) == KGC_REGION_TAIL)
		region = READ_ONCE(region->head);
	if (!region || kgc_region_state(region) > KGC_OLD ||
	    offset - READ_ONCE(region->offset) >= READ_ONCE(region->bytes))
		return NULL;
	return region;
}

/* The next young or old region from number *@index, which is advanced past it, up to @end. */
static inline struct kgc_region *kgc_space_next_below(const struct kgc_space *space,
						      unsigned long *index, unsigned long end)
{
	while (*index < end && *index < READ_ONCE(space->nr_regions)) {
		struct kgc_region *region = READ_ONCE(space->regions[(*index)++]);

		if (region && kgc_region_state(region) <= KGC_OLD)
			return region;
	}
	return NULL;
}

static inline struct kgc_region *kgc_space_next(const struct kgc_space *space, unsigned long *index)
{
	return kgc_space_next_below(space, index, ULONG_MAX);
}

#define kgc_for_each_region(space, region, index) \
	for (index = 0; (region = kgc_space_next(space, &(index)));)

#endif /* KGC_HEAP_SPACE_H */
