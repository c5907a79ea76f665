// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>
#include <linux/sched.h>

#include "alloc/pool.h"

/* A heap that has this much is busy enough to have regions committed ahead. */
#define BUSY_BYTES		SZ_8M

/*
 * They come to this share of it, within bounds. The upper one lasts a thread that does nothing but
 * allocate for as long as the driver may be held up by a handshake or the scheduler.
 */
#define AHEAD_SHARE		8
#define MIN_AHEAD_BYTES		SZ_2M
#define MAX_AHEAD_BYTES		SZ_32M

/* The driver is called when this share of them has been taken. */
#define LOW_SHARE		4

/* It commits at most this many times before it goes on with its other work. */
#define COMMITS_AT_ONCE		4

/* This many stay even while reclaim waits, for the copies that will answer it. */
#define PRESSED_REGIONS		2

void kgc_pool_set_bounds(struct kgc_pool *pool, size_t expected, size_t goal, size_t safe)
{
	WRITE_ONCE(pool->expected, expected);
	WRITE_ONCE(pool->goal, goal);
	WRITE_ONCE(pool->safe, safe);
	if (pool->heap->grows_huge)
		WRITE_ONCE(pool->heap->space.huge_limit, min(goal, safe));
}

static size_t ahead_bytes(const struct kgc_pool *pool)
{
	size_t used = kgc_space_used(&pool->heap->space), expected = READ_ONCE(pool->expected);

	return clamp_t(size_t, min(used / AHEAD_SHARE, expected - min(expected, used)),
		       MIN_AHEAD_BYTES, MAX_AHEAD_BYTES);
}

static bool is_below(struct kgc_pool *pool, size_t bytes)
{
	struct kgc_heap *heap = pool->heap;
	size_t usable = kgc_space_usable(&heap->space);

	return kgc_space_ordinary_pooled(&heap->space) < bytes && usable >= BUSY_BYTES &&
	       usable + heap->space.layout.region_bytes <= READ_ONCE(pool->goal) && !heap->stress &&
	       !kgc_pressure_is_pending(heap->owner);
}

void kgc_pool_check(struct kgc_pool *pool)
{
	size_t ahead = ahead_bytes(pool);

	if (is_below(pool, ahead - ahead / LOW_SHARE))
		kgc_events_post(&pool->heap->events, KGC_EVENT_POOL);
}

static void fill(struct kgc_pool *pool)
{
	struct kgc_space *space = &pool->heap->space;
	u64 start = ktime_get_ns();
	int i;

	for (i = 0; i < COMMITS_AT_ONCE; i++)
		if (!is_below(pool, ahead_bytes(pool)) || !kgc_space_grow(space, pool->safe))
			break;
	pool->filling_ns += ktime_get_ns() - start;
}

void kgc_pool_tend(struct kgc_pool *pool)
{
	struct kgc_space *space = &pool->heap->space;
	size_t at_once = pool->heap->grows_huge ? KGC_HUGE_BYTES : space->layout.region_bytes;

	if (kgc_events_take(&pool->heap->events, KGC_EVENT_POOL))
		fill(pool);
	/* Reclaim need not wait for the end of a cycle. */
	while (kgc_pressure_is_pending(pool->heap->owner) &&
	       kgc_space_pooled(space) >= PRESSED_REGIONS * space->layout.region_bytes + at_once &&
	       kgc_space_shrink(space, 0))
		cond_resched();
	cond_resched();
}
