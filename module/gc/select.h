/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The step between marking and relocation: free what is empty, choose what is
 * sparse, and build its forwarding tables.
 */
#ifndef KGC_GC_SELECT_H
#define KGC_GC_SELECT_H

#include "gc/policy.h"

struct kgc_heap;

enum kgc_compaction {
	KGC_COMPACT_NOTHING,	/* so that no tables remain */
	KGC_COMPACT_SPARSE,
	KGC_COMPACT_TIGHTLY,	/* also promotes everything, and returns unused pages */
};

/* Covers the old generation if @full. Adds what it sees of the young one to @survey. */
int kgc_select(struct kgc_heap *heap, bool full, enum kgc_compaction compaction,
	       struct kgc_survey *survey);

#endif /* KGC_GC_SELECT_H */
