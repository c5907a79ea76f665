/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Keeping the pool of free regions in proportion. The driver commits some ahead, so that
 * threads need not, and gives them back when reclaim asks.
 */
#ifndef KGC_ALLOC_POOL_H
#define KGC_ALLOC_POOL_H

#include "base/heap.h"

/**
 * struct kgc_pool - the bounds that the policy has set for the pool
 * @heap: The heap.
 * @expected: The total that the policy expects to be used. Past it, little is committed ahead.
 * @goal: And nothing past this.
 * @safe: Nor past this, at which the cgroup or the machine would be short.
 * @filling_ns: How long the driver has spent on committing, so far.
 */
struct kgc_pool {
	struct kgc_heap *heap;
	size_t expected;
	size_t goal;
	size_t safe;
	u64 filling_ns;
};

static inline void kgc_pool_init(struct kgc_pool *pool, struct kgc_heap *heap)
{
	pool->heap = heap;
}

void kgc_pool_set_bounds(struct kgc_pool *pool, size_t expected, size_t goal, size_t safe);

/* The memory in use beyond which a copy takes the reserve, or the last of the cgroup's. */
static inline size_t kgc_pool_spare_limit(const struct kgc_pool *pool)
{
	return min(kgc_space_mutator_limit(&pool->heap->space), READ_ONCE(pool->safe));
}

/* For whoever has taken a region. It tells the driver if the pool is running low. */
void kgc_pool_check(struct kgc_pool *pool);

/* For the driver, between pieces of long work. It may sleep. */
void kgc_pool_tend(struct kgc_pool *pool);

#endif /* KGC_ALLOC_POOL_H */
