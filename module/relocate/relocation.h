/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Relocation: emptying the chosen regions, a block at a time, while threads that
 * meet an object too early settle it themselves.
 *
 * Nothing is copied until every thread has the new colours and the objects that
 * stacks and pins hold have been forwarded to themselves. Until then a thread that
 * needs an object waits for a moment, and after that forwards it to itself too.
 */
#ifndef KGC_RELOCATE_RELOCATION_H
#define KGC_RELOCATE_RELOCATION_H

#include <linux/rwsem.h>

#include "alloc/holes.h"
#include "alloc/pool.h"
#include "base/workers.h"

/* The unit of a worker's slice. */
#define KGC_BLOCK_BYTES		SZ_32K

/**
 * struct kgc_copy_buffer - a piece of a destination region
 * @region: The region, or NULL.
 * @start: Where the piece begins, which no word of the region's bitmaps straddles.
 * @at: Where its lowest object starts.
 * @end: Where it ends.
 */
struct kgc_copy_buffer {
	struct kgc_region *region;
	unsigned long start;
	unsigned long at;
	unsigned long end;
};

/**
 * struct kgc_copier - a worker's share of the relocation
 * @relocation: The state that it shares with the others.
 * @heap: The heap.
 * @limit: The memory in use that its present range may not take the heap above.
 * @buffers: For copies into each generation.
 */
struct kgc_copier {
	struct kgc_relocation *relocation;
	struct kgc_heap *heap;
	size_t limit;
	struct kgc_copy_buffer buffers[KGC_GENERATIONS];
} ____cacheline_aligned;

/* The region that copies go to, and how much at its start has not been handed out. */
struct kgc_target {
	struct kgc_region *region;
	unsigned long room;
};

/**
 * struct kgc_relocation - the state of a relocation
 * @heap: The heap.
 * @workers: Who copies.
 * @holes: Takes the regions that have to stay, or leads to eden for the young ones.
 * @pool: Is told when regions are taken for copies.
 * @job: What the workers run; see evacuate.c.
 * @old_marking: The old generation is being marked, so what arrives there is black.
 * @moving: Whether each generation has chosen regions, and so changes colour.
 * @tenure: Young regions of this age go to the old generation.
 * @recycle: Whether the holes of a kept young region are offered for allocation.
 * @must_free: The copies fit in the heap only if regions are emptied meanwhile.
 * @began_short: The reserve lacked its last region from the start.
 * @copying: Whether objects may be copied.
 * @patient_until_ns: When loads stop waiting for that, or 0 until one has begun to.
 * @tables_lock: Read by a thread that follows a reference, from the table to the
 *	end of its copying. Written to rebuild the tables, when no thread needs
 *	them, and to wait for the last copies.
 * @reserve_lock: Held, inside that, by the one load that may empty a region into the reserve.
 * @lock: Guards @chosen, and &kgc_region.cursor of each.
 * @chosen: The regions with blocks that have not been handed out, young ones first.
 * @target_lock: Guards the next two and the tables' destinations.
 * @refusals: How often in a row the host has had no memory for a target.
 * @targets: Of each generation. The old one stays open from cycle to cycle.
 * @copiers: By the number of the worker.
 */
struct kgc_relocation {
	struct kgc_heap *heap;
	struct kgc_workers *workers;
	struct kgc_holes *holes;
	struct kgc_pool *pool;
	struct kgc_job job;
	bool old_marking;
	bool moving[KGC_GENERATIONS];
	u8 tenure;
	bool recycle;
	bool must_free;
	bool began_short;
	bool copying;
	u64 patient_until_ns;
	struct rw_semaphore tables_lock ____cacheline_aligned;
	struct mutex reserve_lock;	/* see above */
	spinlock_t lock;		/* see above */
	struct list_head chosen;
	struct mutex target_lock;	/* see above */
	unsigned int refusals;
	struct kgc_target targets[KGC_GENERATIONS];
	struct kgc_copier copiers[KGC_WORKER_NUMBERS];
};

static inline bool kgc_relocation_promotes(const struct kgc_relocation *relocation,
					   const struct kgc_region *region)
{
	return region->state == KGC_OLD || region->age >= relocation->tenure || region->ripe;
}

#endif /* KGC_RELOCATE_RELOCATION_H */
