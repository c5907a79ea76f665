/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reusing the holes in old regions that a relocation could not empty.
 *
 * A region in which an object is held in place keeps its addresses however much of it is dead,
 * and after a trim it has given back only whole pages. So it is remembered here, and made young
 * again when there are many such regions or there is no other room. region.h says what that
 * means for its objects.
 */
#ifndef KGC_ALLOC_HOLES_H
#define KGC_ALLOC_HOLES_H

#include "alloc/eden.h"

/**
 * struct kgc_holes - the old regions that have holes
 * @eden: Where they go.
 * @owe_reserve: Copies have taken the reserve's last region, and no trim has followed. A trim
 *	could not get it back if threads filled the holes first. It changes only in a cycle.
 * @lock: Guards the rest.
 * @roomy: Those that are as good to allocate in as an empty one.
 * @nr_roomy: How many those are.
 * @cramped: The others, which are for a thread that finds no other room.
 */
struct kgc_holes {
	struct kgc_eden *eden;
	bool owe_reserve;
	spinlock_t lock;	/* see above */
	struct list_head roomy;
	unsigned long nr_roomy;
	struct list_head cramped;
};

/* Which regions a thread makes do with. Each value includes those before it. */
enum kgc_thrift {
	KGC_USE_ROOMY,		/* and with all their pages */
	KGC_USE_SPARSE,		/* those whose pages are half empty, however small the holes */
	KGC_USE_ANY,
};

void kgc_holes_init(struct kgc_holes *holes, struct kgc_eden *eden);

/* Whether a region is worth allocating in as a matter of course. */
bool kgc_region_is_roomy(const struct kgc_region *region);

/* For an old region, while the old generation is not being marked. */
void kgc_holes_add(struct kgc_holes *holes, struct kgc_region *region);

/* For when marking of the old generation begins. */
void kgc_holes_forget(struct kgc_holes *holes);

/* Both are hints. A few such regions cost less than the residents that reusing them makes. */
bool kgc_holes_are_many(const struct kgc_holes *holes);
bool kgc_holes_exist(const struct kgc_holes *holes);

/* The free bytes in the regions that %KGC_USE_SPARSE takes. For the driver, between jobs. */
size_t kgc_holes_bytes(const struct kgc_holes *holes);

/*
 * Moves a region with a hole of @bytes to eden, or returns false. It gets back the pages that
 * a trim took, unless they would bring the memory in use above @limit. No cycle may be running.
 */
bool kgc_holes_reopen(struct kgc_holes *holes, size_t bytes, enum kgc_thrift thrift, size_t limit);

#endif /* KGC_ALLOC_HOLES_H */
