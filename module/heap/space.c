// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "heap/commit.h"
#include "heap/span.h"
#include "os/memory.h"
#include "os/owner.h"

/* The evacuation reserve is this share of the heap, but never more regions than a cycle needs. */
#define RESERVE_SHARE		32
#define MAX_RESERVE_REGIONS	8

/* Zeroing a larger object would cost as much as new pages do, so it is not pooled. */
#define MAX_POOLED_BYTES	SZ_64M

/* How many of the large objects that died last are looked at for one of the right size. */
#define MAX_CANDIDATES		64

/* A heap that is smaller than this would be mostly the free part of a huge page. */
#define MIN_BYTES_FOR_HUGE	SZ_8M

/* Zeroing gives up the CPU after each piece of this size. */
#define ZERO_STEP_BYTES		SZ_256K

static bool is_in_min_heap(const struct kgc_space *space, const struct kgc_region *region)
{
	return region->offset < space->min_bytes;
}

int kgc_space_init(struct kgc_space *space, const struct kgc_layout *layout, size_t max_bytes,
		   bool no_reuse, struct kgc_memory *memory)
{
	int pool;

	space->layout = *layout;
	space->memory = memory;
	space->max_bytes = max_bytes;
	space->no_reuse = no_reuse;
	spin_lock_init(&space->lock);
	for (pool = 0; pool < KGC_POOLS; pool++)
		INIT_LIST_HEAD(&space->pools[pool]);
	return kgc_span_init(space) ?: memory ? 0 : -ENOMEM;
}

size_t kgc_space_mutator_limit(const struct kgc_space *space)
{
	size_t region_bytes = space->layout.region_bytes;
	size_t reserve = ALIGN_DOWN(space->max_bytes / RESERVE_SHARE, region_bytes);
	/* With a single region, one slow copier fails the copies of all the others. */
	size_t least = reserve ? 2 * region_bytes : region_bytes;

	return space->max_bytes - clamp(reserve, least, MAX_RESERVE_REGIONS * region_bytes);
}

/* Gives the regions that follow a large object's first the @state. */
static void publish_tails(struct kgc_space *space, struct kgc_region *region, u8 state)
{
	unsigned long at;

	for (at = space->layout.region_bytes; at < region->bytes;
	     at += space->layout.region_bytes) {
		struct kgc_region *tail = kgc_space_region(space, region->offset + at);

		WRITE_ONCE(tail->head, region);
		kgc_region_publish(tail, state);
	}
}

/* Readers of the counts do not take the lock. */
static void account_used(struct kgc_space *space, long bytes)
{
	lockdep_assert_held(&space->lock);
	WRITE_ONCE(space->used, space->used + bytes);
}

/* For when @region enters or leaves its pool. */
static void account_pool(struct kgc_space *space, struct kgc_region *region, long bytes)
{
	lockdep_assert_held(&space->lock);
	region->pooled = bytes > 0;
	WRITE_ONCE(space->pooled, space->pooled + bytes);
	if (is_in_min_heap(space, region))
		WRITE_ONCE(space->min_pooled, space->min_pooled + bytes);
	if (region->large)
		WRITE_ONCE(space->large_pooled, space->large_pooled + bytes);
}

/* A region outside the minimum heap gets here only with the size that it has. */
static void resize_in_min_heap(struct kgc_space *space, struct kgc_region *region, size_t committed)
{
	account_used(space, committed - region->committed);
	WRITE_ONCE(space->min_trimmed, space->min_trimmed + region->committed - committed);
	region->committed = committed;
}

/* What @max_bytes bounds. */
static size_t promised(const struct kgc_space *space)
{
	lockdep_assert_held(&space->lock);
	return kgc_space_charged(space) + space->pooled;
}

static bool charge(struct kgc_space *space, size_t bytes, size_t limit)
{
	if (kgc_space_charged(space) + bytes > min(limit, space->max_bytes))
		return false;
	account_used(space, bytes);
	return true;
}

static void uncharge(struct kgc_space *space, size_t bytes, bool returned)
{
	spin_lock(&space->lock);
	account_used(space, -bytes);
	space->returned += returned ? bytes : 0;
	spin_unlock(&space->lock);
}

static struct kgc_region *reset(struct kgc_region *region)
{
	WRITE_ONCE(region->fresh, false);
	region->has_slots = false;
	region->walkable = false;
	region->has_immobile = false;
	region->held = false;
	region->stayed = false;
	region->ripe = false;
	region->age = 0;
	region->number[KGC_YOUNG] = 0;
	region->number[KGC_OLD] = 0;
	atomic_long_set(&region->live_bytes, 0);
	return region;
}

static int pool_for(struct kgc_space *space, const struct kgc_region *region)
{
	if (region->large)
		return KGC_POOL_LARGE;
	if (is_in_min_heap(space, region))
		return KGC_POOL_MIN;
	return region->huge ? KGC_POOL_PARTS : KGC_POOL_SMALL;
}

/* If all parts of the huge page around @region are free, moves them to @pool. */
static void move_if_whole(struct kgc_space *space, const struct kgc_region *region, int pool)
{
	struct kgc_region *part;

	if (pool_for(space, region) != KGC_POOL_PARTS)
		return;
	kgc_for_each_part(space, part, region)
		if (!part->pooled)
			return;
	kgc_for_each_part(space, part, region)
		list_move(&part->link, &space->pools[pool]);
}

static void add_to_pool(struct kgc_space *space, struct kgc_region *region)
{
	lockdep_assert_held(&space->lock);
	list_add(&region->link, &space->pools[pool_for(space, region)]);
	account_pool(space, region, region->bytes);
	move_if_whole(space, region, KGC_POOL_HUGE);
}

static void take_from_pool(struct kgc_space *space, struct kgc_region *region)
{
	move_if_whole(space, region, KGC_POOL_PARTS);
	list_del(&region->link);
	account_pool(space, region, -region->bytes);
}

enum growth { BY_REGION, BY_HUGE_PAGE, BY_HUGE_PAGE_AT_ONCE };

/* Commits memory for the pool. */
static bool grow(struct kgc_space *space, enum growth by, size_t limit)
{
	bool huge = by != BY_REGION;
	size_t bytes = huge ? KGC_HUGE_BYTES : space->layout.region_bytes;
	struct kgc_region *region, *first;
	bool fits;

	limit = min(limit, READ_ONCE(space->max_bytes));
	spin_lock(&space->lock);
	fits = !space->no_reuse && promised(space) + bytes <= limit;
	if (fits)
		WRITE_ONCE(space->growing, space->growing + bytes);
	spin_unlock(&space->lock);
	if (!fits)
		return false;

	first = huge ? kgc_region_commit_huge(space, by == BY_HUGE_PAGE) :
		       kgc_region_commit(space, bytes, false);
	if (!first && by == BY_HUGE_PAGE)
		WRITE_ONCE(space->huge_limit, 0);
	spin_lock(&space->lock);
	WRITE_ONCE(space->growing, space->growing - bytes);
	for (region = first; region; region = huge ? kgc_next_part(space, region) : NULL)
		add_to_pool(space, region);
	spin_unlock(&space->lock);
	return first;
}

static bool grow_huge(struct kgc_space *space, enum growth by, size_t limit)
{
	return kgc_space_usable(space) >= MIN_BYTES_FOR_HUGE &&
	       grow(space, by, min(limit, READ_ONCE(space->huge_limit)));
}

bool kgc_space_grow(struct kgc_space *space, size_t limit)
{
	return grow_huge(space, BY_HUGE_PAGE, limit) || grow(space, BY_REGION, limit);
}

static void shrink_to(struct kgc_space *space, size_t limit)
{
	while (kgc_space_shrink(space, limit))
		cond_resched();
}

/* For memory that has been charged. Fails if free parts of huge pages are in its way. */
static bool make_way(struct kgc_space *space)
{
	bool fits;

	shrink_to(space, READ_ONCE(space->max_bytes));
	spin_lock(&space->lock);
	fits = list_empty(&space->pools[KGC_POOL_PARTS]) ||
	       promised(space) - space->min_pooled <=
	       space->max_bytes + READ_ONCE(space->unsplittable);
	spin_unlock(&space->lock);
	return fits;
}

static struct kgc_region *commit_charged(struct kgc_space *space, size_t bytes, bool large)
{
	/* An ordinary region has found the pools empty. */
	bool fits = make_way(space) || !large;
	struct kgc_region *region = fits ? kgc_region_commit(space, bytes, large) : NULL;

	if (!region && fits && kgc_space_pooled(space) > kgc_space_min_pooled(space)) {
		/* They may be what fills the cgroup, or what splits the span. */
		shrink_to(space, 0);
		region = kgc_region_commit(space, bytes, large);
	}
	if (!region)
		uncharge(space, bytes, false);
	return region;
}

struct kgc_region *kgc_space_take(struct kgc_space *space, size_t limit)
{
	size_t bytes = space->layout.region_bytes;
	struct kgc_region *region = NULL;
	int pool;

	if (!kgc_space_ordinary_pooled(space))
		grow_huge(space, BY_HUGE_PAGE_AT_ONCE, limit);
	spin_lock(&space->lock);
	if (!charge(space, bytes, limit)) {
		spin_unlock(&space->lock);
		return NULL;
	}
	for (pool = 0; pool < KGC_POOL_LARGE && !region; pool++)
		region = list_first_entry_or_null(&space->pools[pool], struct kgc_region, link);
	if (region)
		take_from_pool(space, region);
	spin_unlock(&space->lock);

	region = region ?: commit_charged(space, bytes, false);
	return region ? reset(region) : NULL;
}

/* Gives up the pages of an ordinary commit that have no bit in @keep, and leaves @committed. */
static bool punch(struct kgc_space *space, struct kgc_region *region, const unsigned long *keep,
		  size_t committed)
{
	void *view = kgc_memory_punch(space->memory, region->offset, region->bytes, region->view,
				      keep);

	if (view) {
		region->view = view;
		region->committed = committed;
	}
	return view;
}

static struct kgc_region *commit_charged_part(struct kgc_space *space, size_t bytes)
{
	struct kgc_region *region = kgc_region_commit(space, space->layout.region_bytes, false);
	DECLARE_BITMAP(keep, KGC_MAX_REGION_PAGES) = {};

	bitmap_set(keep, 0, bytes / PAGE_SIZE);
	if (region && punch(space, region, keep, bytes))
		return region;
	if (region)
		kgc_region_release(space, region);
	uncharge(space, bytes, false);
	return NULL;
}

struct kgc_region *kgc_space_take_rest(struct kgc_space *space, size_t least)
{
	size_t rest, max_bytes = READ_ONCE(space->max_bytes);
	struct kgc_region *region;

	if (!kgc_space_is_short(space))
		return NULL;
	shrink_to(space, 0);
	spin_lock(&space->lock);
	rest = ALIGN_DOWN(max_bytes - min(max_bytes, promised(space) - space->min_pooled),
			  PAGE_SIZE);
	if (rest < least || rest >= space->layout.region_bytes || !charge(space, rest, SIZE_MAX)) {
		spin_unlock(&space->lock);
		return NULL;
	}
	region = list_first_entry_or_null(&space->pools[KGC_POOL_MIN], struct kgc_region, link);
	if (region) {
		take_from_pool(space, region);
		account_used(space, region->bytes - rest);
		resize_in_min_heap(space, region, rest);
	}
	spin_unlock(&space->lock);

	region = region ?: commit_charged_part(space, rest);
	return region ? reset(region) : NULL;
}

/* Takes the pooled large region that is closest to @bytes, if it is within half of that. */
static struct kgc_region *take_similar(struct kgc_space *space, size_t bytes)
{
	struct kgc_region *region, *best = NULL;
	size_t least = bytes / 2;
	int seen = 0;

	lockdep_assert_held(&space->lock);
	list_for_each_entry(region, &space->pools[KGC_POOL_LARGE], link) {
		size_t distance = max(bytes, region->bytes) - min(bytes, region->bytes);

		if (distance < least && bytes <= ALIGN(region->bytes, space->layout.region_bytes)) {
			best = region;
			least = distance;
		}
		if (!least || ++seen == MAX_CANDIDATES)
			break;
	}
	if (best)
		take_from_pool(space, best);
	return best;
}

static void count_returned(struct kgc_space *space, size_t bytes)
{
	spin_lock(&space->lock);
	space->returned += bytes;
	spin_unlock(&space->lock);
}

/* Makes a large region from the pool as good as a new one of @bytes, or else releases it. */
static bool renew(struct kgc_space *space, struct kgc_region *region, size_t bytes)
{
	size_t at, before = region->bytes, kept = min(bytes, before);
	void *view = region->view;

	if (bytes != before) {
		view = !make_way(space) ? NULL :
		       kgc_memory_recommit(space->memory, region->offset, before, view, bytes);
		count_returned(space, view ? before - kept : before);
	}
	if (!view) {
		kgc_region_release(space, region);
		return false;
	}
	if (bytes < before)
		kgc_span_release(space, region->offset + bytes, before - bytes);
	WRITE_ONCE(region->view, view);
	WRITE_ONCE(region->bytes, bytes);
	region->committed = bytes;
	for (at = 0; at < kept; at += ZERO_STEP_BYTES) {
		memset(view + at, 0, min_t(size_t, kept - at, ZERO_STEP_BYTES));
		cond_resched();
	}
	return kgc_region_add_bitmaps(space, region);
}

/* Gives back the oldest region or huge page of @pool, if the total is above @limit. */
static size_t release_oldest(struct kgc_space *space, int pool, size_t limit)
{
	struct kgc_region *part, *region = NULL;
	size_t bytes = 0;

	spin_lock(&space->lock);
	if (!list_empty(&space->pools[pool]) && promised(space) > limit) {
		region = list_last_entry(&space->pools[pool], struct kgc_region, link);
		bytes = region->huge ? KGC_HUGE_BYTES : region->bytes;
		space->returned += bytes;
		if (region->huge)
			kgc_for_each_part(space, part, region)
				take_from_pool(space, part);
		else
			take_from_pool(space, region);
	}
	spin_unlock(&space->lock);
	if (region)
		kgc_region_release(space, region);
	return bytes;
}

struct kgc_region *kgc_space_take_large(struct kgc_space *space, size_t bytes, size_t limit)
{
	struct kgc_region *region;
	size_t given, freed;

	bytes = ALIGN(bytes, PAGE_SIZE);
	spin_lock(&space->lock);
	if (!charge(space, bytes, limit)) {
		spin_unlock(&space->lock);
		return NULL;
	}
	region = take_similar(space, bytes);
	spin_unlock(&space->lock);

	if (!region || !renew(space, region, bytes)) {
		/* Sizes that nobody wants any more must not make the heap grow. */
		for (given = 0; given < bytes; given += freed) {
			freed = release_oldest(space, KGC_POOL_LARGE, 0);
			if (!freed)
				break;
		}
		region = commit_charged(space, bytes, true);
	}
	if (!region)
		return NULL;
	publish_tails(space, region, KGC_REGION_TAIL);
	return reset(region);
}

struct kgc_region *kgc_space_take_inherited(struct kgc_space *space, const struct kgc_region *like)
{
	struct kgc_region *region = kgc_span_reserve_at(space, like->offset, like->bytes);

	if (!region)
		return NULL;
	kgc_region_set_extent(region, like->bytes, like->large);
	region->committed = like->committed;
	region->inherited = true;
	spin_lock(&space->lock);
	account_used(space, like->committed);
	spin_unlock(&space->lock);
	publish_tails(space, region, KGC_REGION_TAIL);
	return kgc_region_add_bitmaps(space, region) ? reset(region) : NULL;
}

void kgc_space_free(struct kgc_space *space, struct kgc_region *region)
{
	size_t committed = region->committed;

	if (!is_in_min_heap(space, region) && !region->huge &&
	    (committed > MAX_POOLED_BYTES || committed < region->bytes || space->no_reuse ||
	     (READ_ONCE(space->lends) &&
	      kgc_memory_is_shared(space->memory, region->offset, region->bytes)))) {
		kgc_region_release(space, region);
		uncharge(space, committed, true);
		return;
	}
	kgc_region_publish(region, KGC_REGION_FREE);
	publish_tails(space, region, KGC_REGION_FREE);
	bitmap_zero(region->valid, region->nr_starts);
	kgc_region_drop_residents(region);
	spin_lock(&space->lock);
	resize_in_min_heap(space, region, region->bytes);
	account_used(space, -region->bytes);
	add_to_pool(space, region);
	spin_unlock(&space->lock);
}

int kgc_space_commit_min(struct kgc_space *space, struct kgc_owner *owner, size_t bytes)
{
	space->min_bytes = ALIGN_DOWN(bytes, KGC_HUGE_BYTES);
	while (space->pooled < space->min_bytes) {
		bool aligned = IS_ALIGNED(space->pooled, KGC_HUGE_BYTES);

		/* Nothing is mapped yet, so the OOM killer would not know whose pages these are. */
		if (aligned && kgc_owner_headroom(owner) < space->min_bytes - space->pooled)
			return -ENOMEM;
		if (!(aligned && grow(space, BY_HUGE_PAGE, space->min_bytes)) &&
		    !grow(space, BY_REGION, space->min_bytes))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

/* Large objects' regions go first if they are most of what is pooled, and otherwise last. */
bool kgc_space_shrink(struct kgc_space *space, size_t limit)
{
	bool large = READ_ONCE(space->large_pooled) > kgc_space_pooled(space) / 2;

	return (large && release_oldest(space, KGC_POOL_LARGE, limit)) ||
	       release_oldest(space, KGC_POOL_SMALL, limit) ||
	       release_oldest(space, KGC_POOL_HUGE, limit) ||
	       release_oldest(space, KGC_POOL_LARGE, limit);
}

/*
 * Takes the free parts of the huge page around @region out of the pool, and puts the views of the
 * others in @views. Fails if the kernel may be writing to one, or is about to, for a thread.
 */
static bool isolate(struct kgc_space *space, struct kgc_region *region, void **views)
{
	struct kgc_region *part;

	lockdep_assert_held(&space->lock);
	kgc_for_each_part(space, part, region)
		if (!part->pooled && (kgc_region_state(part) > KGC_OLD || part->walkable))
			return false;
	kgc_for_each_part(space, part, region) {
		*views++ = part->pooled ? NULL : part->view;
		if (part->pooled) {
			take_from_pool(space, part);
			account_used(space, part->bytes);
		}
	}
	return true;
}

static void settle_part(struct kgc_space *space, struct kgc_region *part, void *view, size_t kept)
{
	if (view) {
		WRITE_ONCE(part->view, view);
		part->huge = false;
		part->committed = kept;
	} else {
		kgc_region_dismantle(space, part);
		kgc_span_release(space, part->offset, part->bytes);
	}
}

/*
 * Gives small pages to @region, which is in use, and to its neighbours, with @trim only where
 * they have objects. Free neighbours go back. Fails with -EAGAIN if threads allocate there, or
 * with -EBUSY if the host refuses.
 */
static int split(struct kgc_space *space, struct kgc_region *region, bool trim)
{
	unsigned long offset = ALIGN_DOWN(region->offset, KGC_HUGE_BYTES);
	unsigned long page, pages = region->bytes / PAGE_SIZE;
	DECLARE_BITMAP(keep, KGC_HUGE_BYTES / PAGE_SIZE) = {};
	DECLARE_BITMAP(touched, KGC_MAX_REGION_PAGES);
	size_t kept[KGC_HUGE_PIECES] = {};
	void *views[KGC_HUGE_PIECES];
	struct kgc_region *part;
	bool done;
	int i;

	BUILD_BUG_ON(KGC_HUGE_BYTES >> KGC_MIN_REGION_SHIFT > KGC_HUGE_PIECES);
	spin_lock(&space->lock);
	done = isolate(space, region, views);
	spin_unlock(&space->lock);
	if (!done)
		return -EAGAIN;

	bitmap_fill(touched, KGC_MAX_REGION_PAGES);
	kgc_for_each_part(space, part, region) {
		i = (part->offset - offset) / region->bytes;
		if (!views[i])
			continue;
		kept[i] = trim ? kgc_region_find_pages(part, touched) : part->bytes;
		for_each_set_bit(page, touched, pages)
			__set_bit(i * pages + page, keep);
	}
	done = kgc_memory_split(space->memory, offset, region->bytes, views, keep);

	kgc_for_each_part(space, part, region) {
		i = (part->offset - offset) / region->bytes;
		if (done) {
			uncharge(space, region->bytes - kept[i], true);
			settle_part(space, part, views[i], kept[i]);
		} else if (!views[i]) {
			kgc_space_free(space, part);
		}
	}
	return done ? 0 : -EBUSY;
}

static size_t free_parts(struct kgc_space *space, const struct kgc_region *region)
{
	struct kgc_region *part;
	size_t bytes = 0;

	spin_lock(&space->lock);
	kgc_for_each_part(space, part, region)
		bytes += part->pooled ? part->bytes : 0;
	spin_unlock(&space->lock);
	return bytes;
}

bool kgc_space_split_next(struct kgc_space *space, struct kgc_split_pass *pass, size_t limit)
{
	unsigned long *index = &pass->index;
	struct kgc_region *region;
	size_t bytes;

	do {
		region = kgc_space_usable(space) > limit ? kgc_space_next(space, index) : NULL;
	} while (region && (!region->huge || is_in_min_heap(space, region)));
	if (!region)
		return false;

	*index = ALIGN(*index, kgc_span_regions_for(space, KGC_HUGE_BYTES));
	bytes = free_parts(space, region);
	if (bytes && split(space, region, false) == -EBUSY)
		pass->refused += bytes;
	return true;
}

bool kgc_space_trim(struct kgc_space *space, struct kgc_region *region)
{
	DECLARE_BITMAP(keep, KGC_MAX_REGION_PAGES);
	size_t committed = kgc_region_find_pages(region, keep);
	size_t before = region->committed;

	if (committed >= before)
		return true;

	if (is_in_min_heap(space, region)) {
		spin_lock(&space->lock);
		resize_in_min_heap(space, region, committed);
		spin_unlock(&space->lock);
		return true;
	}

	if (region->huge)
		return split(space, region, true) != -EAGAIN;
	/* Forged headers may claim pages that are gone, which only overstates the cost. */
	if (punch(space, region, keep, committed))
		uncharge(space, before - committed, true);
	return true;
}

bool kgc_space_refill(struct kgc_space *space, struct kgc_region *region, size_t limit)
{
	size_t missing = region->bytes - region->committed;
	bool in_min_heap = is_in_min_heap(space, region);
	void *view;
	bool fits;

	if (!missing)
		return true;
	spin_lock(&space->lock);
	fits = charge(space, missing, limit);
	if (fits && in_min_heap) {
		account_used(space, -missing);
		resize_in_min_heap(space, region, region->bytes);
	}
	spin_unlock(&space->lock);
	if (!fits || in_min_heap)
		return fits;

	view = !make_way(space) ? NULL :
	       kgc_memory_recommit(space->memory, region->offset, region->bytes, region->view,
				   region->bytes);
	if (!view) {
		uncharge(space, missing, false);
		return false;
	}
	WRITE_ONCE(region->view, view);
	region->committed = region->bytes;
	return true;
}

void kgc_space_destroy(struct kgc_space *space)
{
	unsigned long index;

	for (index = 0; index < space->nr_regions; index++)
		if (space->regions[index] &&
		    (space->regions[index]->view || space->regions[index]->inherited))
			kgc_region_release(space, space->regions[index]);
	if (space->memory)
		kgc_memory_destroy(space->memory);
	kgc_span_destroy(space);
}
