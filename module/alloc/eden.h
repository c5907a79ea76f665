/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Eden: the young regions in which the program allocates. TLABs and medium objects are cut
 * out of them, and a large object gets regions of its own. Nothing here waits for memory;
 * control/allocate.c does that.
 */
#ifndef KGC_ALLOC_EDEN_H
#define KGC_ALLOC_EDEN_H

#include "base/heap.h"

/**
 * struct kgc_eden - where allocation goes on
 * @heap: The heap.
 * @lock: Guards the rest.
 * @open: Regions with room. Objects that a relocation kept may lie in the way.
 * @at: How far the first of them has been handed out.
 * @fresh: Whether what is allocated now is live for the cycle in progress.
 * @handed: Bytes handed out since a cycle last took its roots.
 */
struct kgc_eden {
	struct kgc_heap *heap;
	spinlock_t lock;	/* see above */
	struct list_head open;
	unsigned long at;
	bool fresh;
	size_t handed;
};

/**
 * struct kgc_piece - a part of eden
 * @least: The size that it must have.
 * @most: The size that it should have.
 * @aligned: It must suit an aligned object at its start.
 * @start: Its offset, once it has been cut.
 */
struct kgc_piece {
	size_t least;
	size_t most;
	bool aligned;
	unsigned long start;
};

void kgc_eden_init(struct kgc_eden *eden, struct kgc_heap *heap);

/* Adds a free region that the caller has taken from the space. */
void kgc_eden_add(struct kgc_eden *eden, struct kgc_region *region);

/* Offers the holes between the valid objects of a young region. */
void kgc_eden_recycle(struct kgc_eden *eden, struct kgc_region *region);

/*
 * The next three need the calling thread's lock, so that no cycle can take its roots before
 * what it was given can be walked.
 *
 * This cuts a piece. Returns its size, or 0 if no open region has one.
 */
size_t kgc_eden_carve(struct kgc_eden *eden, struct kgc_piece *piece);

/* Makes a zeroed object of a whole piece. */
void kgc_eden_make_medium(struct kgc_eden *eden, unsigned long start, u32 type, size_t payload);

/* Makes an object at @at of a large region that the caller has taken, and adds that. */
void kgc_eden_make_large(struct kgc_eden *eden, struct kgc_region *region, unsigned long at,
			 u32 type, size_t payload);

/* Allocation goes on only in regions that are added from now. */
void kgc_eden_close(struct kgc_eden *eden);

/* From here until kgc_eden_end_cycle(), allocation uses only regions that the cycle ignores. */
void kgc_eden_begin_cycle(struct kgc_eden *eden);
void kgc_eden_end_cycle(struct kgc_eden *eden);

static inline size_t kgc_eden_handed(const struct kgc_eden *eden)
{
	return READ_ONCE(eden->handed);
}

/* A hint, since it takes no lock. */
static inline bool kgc_eden_has_room(const struct kgc_eden *eden)
{
	return !list_empty(&eden->open);
}

#endif /* KGC_ALLOC_EDEN_H */
