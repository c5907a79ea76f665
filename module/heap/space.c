// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "heap/cards.h"
#include "heap/space.h"
#include "os/memory.h"
#include "os/owner.h"

/* The evacuation reserve is this share of the heap, but never more regions than a cycle needs. */
#define RESERVE_SHARE		32
#define MAX_RESERVE_REGIONS	8

/* Zeroing a larger object would cost as much as new pages do, so it is not pooled. */
#define MAX_POOLED_BYTES	SZ_64M

/* How many of the large objects that died last are looked at for one of the right size. */
#define MAX_CANDIDATES		64

/* Zeroing gives up the CPU after each piece of this size. */
#define ZERO_STEP_BYTES		SZ_256K

static unsigned long span_regions(const struct kgc_space *space)
{
	return space->layout.heap_bytes >> space->layout.region_shift;
}

static unsigned long regions_for(const struct kgc_space *space, size_t bytes)
{
	return DIV_ROUND_UP(bytes, space->layout.region_bytes);
}

static size_t bitmap_bytes(const struct kgc_space *space)
{
	return space->layout.region_bytes / KGC_WORD_BYTES / BITS_PER_BYTE;
}

static bool is_in_min_heap(const struct kgc_space *space, const struct kgc_region *region)
{
	return region->offset < space->min_bytes;
}

int kgc_space_init(struct kgc_space *space, const struct kgc_layout *layout, size_t max_bytes,
		   bool no_reuse, struct kgc_memory *memory)
{
	space->layout = *layout;
	space->memory = memory;
	space->max_bytes = max_bytes;
	space->no_reuse = no_reuse;
	spin_lock_init(&space->lock);
	mutex_init(&space->span_lock);
	INIT_LIST_HEAD(&space->pool);
	INIT_LIST_HEAD(&space->min_pool);
	INIT_LIST_HEAD(&space->large_pool);

	space->regions = kvcalloc(span_regions(space), sizeof(*space->regions), GFP_KERNEL_ACCOUNT);
	space->present = kvcalloc(BITS_TO_LONGS(span_regions(space)), sizeof(*space->present),
				  GFP_KERNEL_ACCOUNT);
	return space->regions && space->present && memory ? 0 : -ENOMEM;
}

size_t kgc_space_mutator_limit(const struct kgc_space *space)
{
	size_t region_bytes = space->layout.region_bytes;
	size_t reserve = ALIGN_DOWN(space->max_bytes / RESERVE_SHARE, region_bytes);
	/* With a single region, one slow copier fails the copies of all the others. */
	size_t least = reserve ? 2 * region_bytes : region_bytes;

	return space->max_bytes - clamp(reserve, least, MAX_RESERVE_REGIONS * region_bytes);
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

/* The lowest addresses come first, which keeps the tables indexed by region short. */
static struct kgc_region *reserve_span(struct kgc_space *space, unsigned long count)
{
	unsigned long total = span_regions(space);
	unsigned long first, done = 0;

	mutex_lock(&space->span_lock);
	first = bitmap_find_next_zero_area(space->present, total, space->rover, count, 0);
	if (first >= total)
		first = bitmap_find_next_zero_area(space->present, total, 0, count, 0);
	while (first < total && done < count && !make_present(space, first + done)) {
		done++;
		cond_resched();
	}
	if (done < count)
		make_absent(space, first, done);
	else if (space->no_reuse)
		space->rover = first + count;
	mutex_unlock(&space->span_lock);
	return done < count ? NULL : space->regions[first];
}

static void release(struct kgc_space *space, struct kgc_region *region)
{
	unsigned long first = region->offset >> space->layout.region_shift;
	unsigned long count = regions_for(space, region->bytes);
	unsigned long index;

	for (index = first; index < first + count; index++)
		kgc_region_publish(space->regions[index], KGC_REGION_FREE);
	if (region->view || region->inherited)
		kgc_memory_release(space->memory, region->offset, region->bytes, region->view);
	if (region->bitmaps)
		atomic_long_sub(2 * bitmap_bytes(space), &space->metadata);
	kvfree(region->bitmaps);
	kgc_region_drop_residents(region);
	region->view = NULL;
	region->inherited = false;
	region->bitmaps = NULL;

	mutex_lock(&space->span_lock);
	make_absent(space, first, count);
	mutex_unlock(&space->span_lock);
}

static bool add_bitmaps(struct kgc_space *space, struct kgc_region *region)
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

static struct kgc_region *commit(struct kgc_space *space, size_t bytes, bool large)
{
	struct kgc_region *region = reserve_span(space, regions_for(space, bytes));

	if (!region)
		return NULL;
	WRITE_ONCE(region->head, region);
	WRITE_ONCE(region->bytes, bytes);
	region->committed = bytes;
	region->large = large;
	if (is_in_min_heap(space, region))
		region->view = kgc_memory_commit_for_good(space->memory, region->offset, bytes);
	else
		region->view = kgc_memory_commit(space->memory, region->offset, bytes);
	if (region->view && add_bitmaps(space, region))
		return region;
	release(space, region);
	return NULL;
}

/* Readers of the counts do not take the lock. */
static void account_used(struct kgc_space *space, long bytes)
{
	lockdep_assert_held(&space->lock);
	WRITE_ONCE(space->used, space->used + bytes);
}

/* For when @region enters or leaves its pool. */
static void account_pool(struct kgc_space *space, const struct kgc_region *region, long bytes)
{
	lockdep_assert_held(&space->lock);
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

static bool charge(struct kgc_space *space, size_t bytes, size_t limit)
{
	if (space->used + bytes > min(limit, space->max_bytes))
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

static void shrink_to(struct kgc_space *space, size_t limit)
{
	while (kgc_space_shrink(space, limit))
		cond_resched();
}

/* For memory that has been charged. The pools make way for it. */
static struct kgc_region *commit_charged(struct kgc_space *space, size_t bytes, bool large)
{
	struct kgc_region *region;

	shrink_to(space, space->max_bytes);
	region = commit(space, bytes, large);
	if (!region && kgc_space_pooled(space) > kgc_space_min_pooled(space)) {
		/* They may be what fills the cgroup, or what splits the span. */
		shrink_to(space, 0);
		region = commit(space, bytes, large);
	}
	if (!region)
		uncharge(space, bytes, false);
	return region;
}

struct kgc_region *kgc_space_take(struct kgc_space *space, size_t limit)
{
	size_t bytes = space->layout.region_bytes;
	struct kgc_region *region;

	spin_lock(&space->lock);
	if (!charge(space, bytes, limit)) {
		spin_unlock(&space->lock);
		return NULL;
	}
	region = list_first_entry_or_null(&space->min_pool, struct kgc_region, link) ?:
		 list_first_entry_or_null(&space->pool, struct kgc_region, link);
	if (region) {
		list_del(&region->link);
		account_pool(space, region, -region->bytes);
	}
	spin_unlock(&space->lock);

	region = region ?: commit_charged(space, bytes, false);
	return region ? reset(region) : NULL;
}

/* Takes the pooled large region that is closest to @bytes, if it is within half of that. */
static struct kgc_region *take_similar(struct kgc_space *space, size_t bytes)
{
	struct kgc_region *region, *best = NULL;
	size_t least = bytes / 2;
	int seen = 0;

	lockdep_assert_held(&space->lock);
	list_for_each_entry(region, &space->large_pool, link) {
		size_t distance = max(bytes, region->bytes) - min(bytes, region->bytes);

		if (distance < least &&
		    regions_for(space, bytes) <= regions_for(space, region->bytes)) {
			best = region;
			least = distance;
		}
		if (!least || ++seen == MAX_CANDIDATES)
			break;
	}
	if (best) {
		list_del(&best->link);
		account_pool(space, best, -best->bytes);
	}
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
	unsigned long first = region->offset >> space->layout.region_shift;
	unsigned long count = regions_for(space, bytes);
	size_t at, before = region->bytes, kept = min(bytes, before);
	void *view = region->view;

	if (bytes != before) {
		shrink_to(space, space->max_bytes);
		view = kgc_memory_recommit(space->memory, region->offset, before, view, bytes);
		count_returned(space, view ? before - kept : before);
	}
	if (!view) {
		release(space, region);
		return false;
	}
	if (count < regions_for(space, before)) {
		mutex_lock(&space->span_lock);
		make_absent(space, first + count, regions_for(space, before) - count);
		mutex_unlock(&space->span_lock);
	}
	WRITE_ONCE(region->view, view);
	WRITE_ONCE(region->bytes, bytes);
	region->committed = bytes;
	for (at = 0; at < kept; at += ZERO_STEP_BYTES) {
		memset(view + at, 0, min_t(size_t, kept - at, ZERO_STEP_BYTES));
		cond_resched();
	}
	return add_bitmaps(space, region);
}

/* Gives back the oldest region of @pool, if the total is above @limit. Returns its size. */
static size_t release_oldest(struct kgc_space *space, struct list_head *pool, size_t limit)
{
	struct kgc_region *region = NULL;
	size_t bytes = 0;

	spin_lock(&space->lock);
	if (!list_empty(pool) && space->used + space->pooled > limit) {
		region = list_last_entry(pool, struct kgc_region, link);
		bytes = region->bytes;
		list_del(&region->link);
		account_pool(space, region, -bytes);
		space->returned += bytes;
	}
	spin_unlock(&space->lock);
	if (region)
		release(space, region);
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
			freed = release_oldest(space, &space->large_pool, 0);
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
	struct kgc_region *region;

	space->rover = like->offset >> space->layout.region_shift;
	region = reserve_span(space, regions_for(space, like->bytes));
	space->rover = 0;
	if (!region)
		return NULL;
	region->head = region;
	region->bytes = like->bytes;
	region->committed = like->committed;
	region->large = like->large;
	region->inherited = true;
	spin_lock(&space->lock);
	account_used(space, like->committed);
	spin_unlock(&space->lock);
	publish_tails(space, region, KGC_REGION_TAIL);
	return add_bitmaps(space, region) ? reset(region) : NULL;
}

static struct list_head *pool_for(struct kgc_space *space, const struct kgc_region *region)
{
	if (region->large)
		return &space->large_pool;
	return is_in_min_heap(space, region) ? &space->min_pool : &space->pool;
}

static void add_to_pool(struct kgc_space *space, struct kgc_region *region)
{
	spin_lock(&space->lock);
	list_add(&region->link, pool_for(space, region));
	resize_in_min_heap(space, region, region->bytes);
	account_used(space, -region->bytes);
	account_pool(space, region, region->bytes);
	spin_unlock(&space->lock);
}

void kgc_space_free(struct kgc_space *space, struct kgc_region *region)
{
	size_t committed = region->committed;

	if (!is_in_min_heap(space, region) &&
	    (committed > MAX_POOLED_BYTES || committed < region->bytes || space->no_reuse ||
	     (READ_ONCE(space->lends) &&
	      kgc_memory_is_shared(space->memory, region->offset, region->bytes)))) {
		release(space, region);
		uncharge(space, committed, true);
		return;
	}
	kgc_region_publish(region, KGC_REGION_FREE);
	publish_tails(space, region, KGC_REGION_FREE);
	bitmap_zero(region->valid, region->nr_starts);
	kgc_region_drop_residents(region);
	add_to_pool(space, region);
}

bool kgc_space_grow(struct kgc_space *space, size_t limit)
{
	size_t bytes = space->layout.region_bytes;
	struct kgc_region *region;
	bool fits;

	limit = min(limit, space->max_bytes);
	spin_lock(&space->lock);
	fits = !space->no_reuse && charge(space, bytes, limit - min(limit, space->pooled));
	spin_unlock(&space->lock);
	if (!fits)
		return false;

	region = commit(space, bytes, false);
	if (region)
		add_to_pool(space, region);
	else
		uncharge(space, bytes, false);
	return region;
}

int kgc_space_commit_min(struct kgc_space *space, struct kgc_owner *owner, size_t bytes)
{
	space->min_bytes = ALIGN_DOWN(bytes, KGC_HUGE_BYTES);
	while (space->pooled < space->min_bytes) {
		/* Nothing is mapped yet, so the OOM killer would not know whose pages these are. */
		if (IS_ALIGNED(space->pooled, KGC_HUGE_BYTES) &&
		    kgc_owner_headroom(owner) < space->min_bytes - space->pooled)
			return -ENOMEM;
		if (!kgc_space_grow(space, space->min_bytes))
			return -ENOMEM;
		cond_resched();
	}
	return 0;
}

/* The larger of the two pools goes first. */
bool kgc_space_shrink(struct kgc_space *space, size_t limit)
{
	bool large = READ_ONCE(space->large_pooled) > kgc_space_pooled(space) / 2;

	return release_oldest(space, large ? &space->large_pool : &space->pool, limit) ||
	       release_oldest(space, large ? &space->pool : &space->large_pool, limit);
}

void kgc_space_trim(struct kgc_space *space, struct kgc_region *region)
{
	DECLARE_BITMAP(keep, KGC_MAX_REGION_PAGES);
	size_t committed = kgc_region_find_pages(region, keep);
	void *view;

	if (committed >= region->committed)
		return;

	if (is_in_min_heap(space, region)) {
		spin_lock(&space->lock);
		resize_in_min_heap(space, region, committed);
		spin_unlock(&space->lock);
		return;
	}

	/* Forged headers may claim pages that are gone, which only overstates the cost. */
	view = kgc_memory_punch(space->memory, region->offset, region->bytes, region->view, keep);
	if (!view)
		return;
	region->view = view;
	uncharge(space, region->committed - committed, true);
	region->committed = committed;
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

	shrink_to(space, space->max_bytes);
	view = kgc_memory_recommit(space->memory, region->offset, region->bytes, region->view,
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
			release(space, space->regions[index]);
	for (index = 0; index < space->nr_regions; index++)
		kfree(space->regions[index]);
	if (space->memory)
		kgc_memory_destroy(space->memory);
	kvfree(space->present);
	kvfree(space->regions);
}
