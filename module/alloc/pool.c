// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "alloc/pool.h"

/* Regions to have committed ahead, once a heap has this many. */
#define POOL_REGIONS		8

/* The driver is called when this many are left. */
#define LOW_REGIONS		4

/* This many stay even while reclaim waits, for the copies that will answer it. */
#define PRESSED_REGIONS		2

static bool is_below(struct kgc_pool *pool, unsigned int regions)
{
	struct kgc_heap *heap = pool->heap;
	size_t region_bytes = heap->space.layout.region_bytes;
	size_t usable = kgc_space_usable(&heap->space);

	return kgc_space_ordinary_pooled(&heap->space) < regions * region_bytes &&
	       usable >= POOL_REGIONS * region_bytes &&
	       usable + region_bytes <= READ_ONCE(pool->goal) && !heap->stress &&
	       !kgc_pressure_is_pending(heap->owner);
}

void kgc_pool_check(struct kgc_pool *pool)
{
	if (is_below(pool, LOW_REGIONS))
		kgc_events_post(&pool->heap->events, KGC_EVENT_POOL);
}

void kgc_pool_tend(struct kgc_pool *pool)
{
	struct kgc_space *space = &pool->heap->space;
	int i;

	if (kgc_events_take(&pool->heap->events, KGC_EVENT_POOL))
		for (i = 0; i < POOL_REGIONS && is_below(pool, POOL_REGIONS); i++)
			if (!kgc_space_grow(space, pool->safe))
				break;
	/* Reclaim need not wait for the end of a cycle. */
	while (kgc_pressure_is_pending(pool->heap->owner) &&
	       kgc_space_pooled(space) > PRESSED_REGIONS * space->layout.region_bytes &&
	       kgc_space_shrink(space, 0))
		cond_resched();
	cond_resched();
}
