/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The remembered set: a minor cycle's roots in the old generation, found through
 * the card table that threads have stopped dirtying.
 */
#ifndef KGC_GC_REMEMBERED_H
#define KGC_GC_REMEMBERED_H

#include <linux/types.h>

struct kgc_heap;
struct kgc_marker;

/* Makes the scan part of the marking job. */
void kgc_remembered_begin(struct kgc_heap *heap);

/* Returns false once the scan has all been handed out. */
bool kgc_remembered_scan_some(struct kgc_marker *marker);

#endif /* KGC_GC_REMEMBERED_H */
