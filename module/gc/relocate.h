/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Relocation: emptying the chosen regions, a block at a time, while threads that
 * meet an object too early settle it themselves.
 *
 * Nothing is copied until every thread has the new colours and the objects that
 * stacks and pins hold have been forwarded to themselves. Until then a thread that
 * needs an object forwards it to itself too.
 */
#ifndef KGC_GC_RELOCATE_H
#define KGC_GC_RELOCATE_H

#include <linux/rwsem.h>
#include <linux/wait.h>

#include "gc/copy.h"

/* The unit of a worker's slice. */
#define KGC_BLOCK_BYTES		SZ_32K

struct kgc_thread;

/* The region that copies go to, and how much at its start has not been handed out. */
struct kgc_target {
	struct kgc_region *region;
	unsigned long room;
};

/**
 * struct kgc_relocation - the state of a relocation
 * @moving: Whether each generation has chosen regions, and so changes colour.
 * @tenure: Young regions of this age go to the old generation.
 * @recycle: Whether the holes of a kept young region are offered for allocation.
 * @copying: Whether objects may be copied.
 * @tables_lock: Read by a thread that follows a reference, from the table to the
 *	end of its copying. Written to rebuild the tables, when no thread needs
 *	them, and to wait for the last copies.
 * @lock: Guards @chosen and @cursor.
 * @chosen: The regions with blocks that have not been handed out, young ones first.
 * @cursor: The next such block of the first.
 * @target_lock: Guards @targets and the tables' destinations.
 * @targets: Of each generation. The old one stays open from cycle to cycle.
 */
struct kgc_relocation {
	bool moving[KGC_GENERATIONS];
	u8 tenure;
	bool recycle;
	bool copying;
	struct rw_semaphore tables_lock ____cacheline_aligned;
	spinlock_t lock;		/* see above */
	struct list_head chosen;
	unsigned long cursor;
	struct mutex target_lock;	/* see above */
	struct kgc_target targets[KGC_GENERATIONS];
};

void kgc_relocation_init(struct kgc_relocation *relocation);

static inline bool kgc_relocation_promotes(const struct kgc_relocation *relocation,
					   const struct kgc_region *region)
{
	return region->state == KGC_OLD || region->age >= relocation->tenure;
}

/* For a young region whose objects stay where they are: it ages, or is promoted whole. */
void kgc_relocation_age(struct kgc_heap *heap, struct kgc_region *region);

/* After the handshake that changed the colours and took the roots. */
void kgc_relocation_run(struct kgc_heap *heap);

/* Where @ref, which the calling thread read in its present phase, leads. */
int kgc_relocation_follow(struct kgc_heap *heap, struct kgc_thread *thread, kgc_ref_t ref,
			  unsigned long *object);

#endif /* KGC_GC_RELOCATE_H */
