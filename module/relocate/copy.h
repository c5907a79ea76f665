/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Settling single objects of a chosen region: by a copy, or by forwarding the
 * object to itself. The table entry decides between all who try. Callers hold one
 * of the region's copiers.
 *
 * A range is copied in the direction that takes targets before the objects that point
 * at them, and buffers are filled from the top. So a copy's slots can be healed at
 * once, and following them leads upwards, which is the way that CPUs prefetch best.
 */
#ifndef KGC_RELOCATE_COPY_H
#define KGC_RELOCATE_COPY_H

#include "relocate/relocation.h"

/* Settles each object that starts in [@from, @to), both multiples of 512. */
void kgc_copy_range(struct kgc_copier *copier, struct kgc_region *region, unsigned long from,
		    unsigned long to);

/* Settles the valid object at @at in place, unless it has been. Returns whether it did. */
bool kgc_self_forward(struct kgc_relocation *relocation, struct kgc_region *region,
		      unsigned long at);

/* Once nobody copies any more. */
void kgc_copier_retire(struct kgc_copier *copier);

/* Makes @region one that this relocation's tables can name. */
void kgc_copy_number_target(struct kgc_relocation *relocation, struct kgc_region *region);

#endif /* KGC_RELOCATE_COPY_H */
