/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Handing a heap's regions and tables down to the copy that a forked child gets.
 *
 * The copy has no views until it wakes in the child. Even then a region gets its view only when
 * it is claimed, since that ends the sharing of its pages.
 */
#ifndef KGC_MODULE_HEAP_INHERIT_H
#define KGC_MODULE_HEAP_INHERIT_H

#include "heap/forwarding.h"
#include "heap/space.h"

/**
 * struct kgc_estate - what a copy keeps until it wakes
 * @regions: A record of each region.
 * @tables: The parent's, whose pointers are good only for the distance between them.
 */
struct kgc_estate {
	struct list_head regions;
	struct kgc_tables tables[KGC_GENERATIONS];
};

void kgc_estate_init(struct kgc_estate *estate);
void kgc_estate_destroy(struct kgc_estate *estate);

/* For the driver of @from, between cycles. The first needs every thread to be held. */
int kgc_estate_add_regions(struct kgc_estate *estate, struct kgc_space *to, struct kgc_space *from,
			   unsigned int card_table);
int kgc_estate_add_tables(struct kgc_estate *estate, struct kgc_space *to, struct kgc_space *from,
			  const struct kgc_tables tables[KGC_GENERATIONS]);

/* Gives a @space whose memory is awake its regions and @tables. Fails with -ENOMEM. */
int kgc_estate_settle(struct kgc_estate *estate, struct kgc_space *space,
		      struct kgc_tables tables[KGC_GENERATIONS], unsigned int card_table);

/* Gives @region a view, if it is inherited. Returns false if a page is lost, or without memory. */
bool kgc_space_claim(struct kgc_space *space, struct kgc_region *region);

#endif /* KGC_MODULE_HEAP_INHERIT_H */
