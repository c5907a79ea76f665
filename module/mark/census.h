/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The census: live objects by type. On request, a full cycle takes it from the
 * marks, which at that point are exactly the live objects and cannot change. So
 * whoever asks never walks the heap, and holds nothing that a cycle waits for.
 */
#ifndef KGC_MARK_CENSUS_H
#define KGC_MARK_CENSUS_H

#include "alloc/pool.h"

/* How many types are kept. The others count only in the total. */
#define KGC_CENSUS_ROWS		256

struct kgc_census_row {
	u32 type;
	u64 objects;
	u64 bytes;
};

/**
 * struct kgc_census - the latest one
 * @heap: The heap.
 * @pool: Is tended while the driver counts.
 * @wanted: The next full cycle is to take another.
 * @lock: Guards the rest.
 * @cycle: The cycle that took it, or 0.
 * @total: Of all types.
 * @nr_rows: The length of @rows.
 * @rows: The types with the most bytes, in that order.
 */
struct kgc_census {
	struct kgc_heap *heap;
	struct kgc_pool *pool;
	int wanted;
	spinlock_t lock;	/* see above */
	u64 cycle;
	struct kgc_census_row total;
	unsigned int nr_rows;
	struct kgc_census_row *rows;
};

void kgc_census_init(struct kgc_census *census, struct kgc_pool *pool);
void kgc_census_destroy(struct kgc_census *census);

static inline void kgc_census_want(struct kgc_census *census)
{
	WRITE_ONCE(census->wanted, 1);
}

/* For the driver, when it has marked both generations from scratch in cycle @number. */
void kgc_census_take_if_wanted(struct kgc_census *census, u64 number);

#endif /* KGC_MARK_CENSUS_H */
