/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The addresses of a heap. A region is present from when its addresses are reserved, and
 * then has a struct kgc_region and cards. commit.h provides the memory.
 */
#ifndef KGC_HEAP_SPAN_H
#define KGC_HEAP_SPAN_H

#include "heap/space.h"

/* kgc_span_destroy() also undoes an init that failed. */
int kgc_span_init(struct kgc_space *space);
void kgc_span_destroy(struct kgc_space *space);

static inline unsigned long kgc_span_regions_for(const struct kgc_space *space, size_t bytes)
{
	return DIV_ROUND_UP(bytes, space->layout.region_bytes);
}

/* Returns the first of enough neighbouring regions for @bytes of small pages, or NULL. */
struct kgc_region *kgc_span_reserve(struct kgc_space *space, size_t bytes);

/* The same from @offset, where all are absent. */
struct kgc_region *kgc_span_reserve_at(struct kgc_space *space, unsigned long offset, size_t bytes);

/* The same for a huge page, anywhere. */
struct kgc_region *kgc_span_reserve_huge(struct kgc_space *space);

/* Gives up the regions that start in the @bytes from @offset, which have had small pages. */
void kgc_span_release(struct kgc_space *space, unsigned long offset, size_t bytes);

/* Gives up those of a huge page that was never split. */
void kgc_span_release_huge(struct kgc_space *space, unsigned long offset);

#endif /* KGC_HEAP_SPAN_H */
