/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The relocation job, which empties the chosen regions, and what becomes of each afterwards.
 */
#ifndef KGC_RELOCATE_EVACUATE_H
#define KGC_RELOCATE_EVACUATE_H

#include "mutator/roots.h"
#include "relocate/relocation.h"

/* How many of the chosen objects have been kept in place. Each counts for its first reason. */
struct kgc_held {
	u64 by_stacks;
	u64 by_pins;
	u64 as_immobile;
};

/* The state of a visitor that keeps roots in place, and how many it has kept. */
struct kgc_keeper {
	struct kgc_relocation *relocation;
	atomic_long_t count;
};

/* It serves once every thread has answered the handshake that changes the colours. */
struct kgc_root_visitor kgc_keeper_visitor(struct kgc_keeper *keeper);

void kgc_relocation_init(struct kgc_relocation *relocation, struct kgc_workers *workers,
			 struct kgc_holes *holes, struct kgc_pool *pool);

/* For a young region whose objects stay where they are: it ages, or is promoted whole. */
void kgc_relocation_age(struct kgc_relocation *relocation, struct kgc_region *region);

/* For a region that stays where it is. If it is old, its holes may be allocated in again. */
void kgc_relocation_offer_holes(struct kgc_relocation *relocation, struct kgc_region *region);

/* Drops one of the region's copiers. The last one frees the region, or keeps it. */
void kgc_relocation_put_region(struct kgc_relocation *relocation, struct kgc_region *region);

/*
 * Settles the next block of @region, of which the caller holds a copier, or with NULL of any
 * region. Returns false if all have been handed out.
 */
bool kgc_evacuate_block(struct kgc_copier *copier, struct kgc_region *region);

/* After the handshake that changed the colours and took the @roots. */
struct kgc_held kgc_evacuate(struct kgc_relocation *relocation, struct kgc_roots *roots);

#endif /* KGC_RELOCATE_EVACUATE_H */
