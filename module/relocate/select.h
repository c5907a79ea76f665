/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The step between marking and relocation: free what is empty, choose what is
 * sparse, and build its forwarding tables.
 */
#ifndef KGC_RELOCATE_SELECT_H
#define KGC_RELOCATE_SELECT_H

#include "relocate/relocation.h"

enum kgc_compaction {
	KGC_COMPACT_NOTHING,	/* so that no tables remain */
	KGC_COMPACT_SPARSE,
	KGC_COMPACT_TIGHTLY,	/* also promotes everything, and returns unused pages */
};

/**
 * struct kgc_selection_plan - what the driver wants of a relocation
 * @full: The old generation has been marked too.
 * @old_marking: It is still being marked.
 * @tenure: The age at which young objects are promoted, unless all are.
 * @compaction: How much to move.
 */
struct kgc_selection_plan {
	bool full;
	bool old_marking;
	u8 tenure;
	enum kgc_compaction compaction;
};

/**
 * struct kgc_survival - what became of the young generation
 * @young: The memory of the part that was judged.
 * @survived: The live bytes that were found there.
 * @aged: The live bytes that the cycle before had left there.
 * @aged_survived: How many of those were still live.
 */
struct kgc_survival {
	size_t young;
	size_t survived;
	size_t aged;
	size_t aged_survived;
};

/* Whether a region of @bytes with @live of them is worth evacuating. */
bool kgc_is_sparse(size_t live, size_t bytes, bool tight);

/* Adds what it sees to @survival. */
int kgc_select(struct kgc_relocation *relocation, const struct kgc_selection_plan *plan,
	       struct kgc_survival *survival);

/* After a tight relocation, returns the unused pages of the regions that had to stay. */
void kgc_trim_regions(struct kgc_relocation *relocation);

#endif /* KGC_RELOCATE_SELECT_H */
