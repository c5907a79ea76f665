/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The remembered set: a minor cycle's roots in the old generation, found through
 * the card table that threads have stopped dirtying.
 */
#ifndef KGC_MARK_REMEMBERED_H
#define KGC_MARK_REMEMBERED_H

#include "mark/marker.h"

/* Makes the scan part of the marking job. */
void kgc_remembered_begin(struct kgc_marking *marking);

/* Returns false once the scan has all been handed out. */
bool kgc_remembered_scan_some(struct kgc_marker *marker);

#endif /* KGC_MARK_REMEMBERED_H */
