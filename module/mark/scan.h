/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Scanning: what a marker does with one object and with one slot.
 *
 * It heals the slot, drops the young colour if the target is old, dirties the card
 * of an old slot that keeps one, and marks the target. Whatever it reads may be
 * forged; what does not check out fails the heap.
 */
#ifndef KGC_MARK_SCAN_H
#define KGC_MARK_SCAN_H

#include "mark/marker.h"

/* Scans grey objects of generation @gen from the marker's own stack, for a short while. */
void kgc_scan_tasks(struct kgc_marker *marker, int gen);

/*
 * Visits the slots with a young colour in [@from, @to) of an old region, for the
 * valid object at @at. Returns the object's size, or 0 if the heap has failed.
 */
size_t kgc_scan_remembered(struct kgc_marker *marker, struct kgc_region *region, unsigned long at,
			   unsigned long from, unsigned long to);

/* Visits again the slot at @offset, which a marker has visited before. */
void kgc_scan_slot(struct kgc_marker *marker, unsigned long offset, u32 kind);

/* Marks from a waiter as if its key were marked. */
void kgc_scan_waiter(struct kgc_marker *marker, const struct kgc_waiter *waiter);

/* Marks from a reference outside the heap, called @what in messages. Returns it healed. */
kgc_ref_t kgc_scan_ref(struct kgc_marker *marker, kgc_ref_t ref, const char *what);

#endif /* KGC_MARK_SCAN_H */
