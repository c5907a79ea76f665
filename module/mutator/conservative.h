/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the words of a stack or of the registers may point at.
 *
 * Most pointers appear as they are, perhaps with tags. But a compiler may turn a[i - lo]
 * into (a - 8 * lo) + 8 * i and keep only those two words, and memcmp() keeps one pointer
 * and the difference to the other. Every such address is a base plus an index times 1, 2,
 * 4 or 8, and both words belong to one function, so they are saved close together. The
 * scan therefore keeps a window of the latest words, and notes their sums as roots too.
 *
 * Nearly all sums are accidents. Each is flagged, so that roots.c can let it hold an object
 * in place, which costs little, more readily than it lets it keep one alive.
 */
#ifndef KGC_MUTATOR_CONSERVATIVE_H
#define KGC_MUTATOR_CONSERVATIVE_H

#include <linux/bits.h>
#include <linux/types.h>

#include "mutator/roots.h"
#include "os/owner.h"

/* One for each bit of a mask. */
#define KGC_WINDOW_WORDS	64

/**
 * struct kgc_root_scan - one pass over a thread or a registered range, innermost first
 * @roots: Where they go.
 * @heap: Whose they are.
 * @extent: The length of the part of the heap that has ever been in use.
 * @pointer_guard: The C library's secret for scrambling registers, or 0.
 * @place: How many words other than 0 have been read.
 * @nr_seen: How many words have entered the window.
 * @nr_sums: How many sums have been noted.
 * @bases: The words of the window that lie near the heap. Bit 0 is the latest.
 * @starts: Those among them that are the start of an object.
 * @indexes: Those that are small numbers.
 * @wide: Those that are neither small nor in the heap.
 * @window: A ring, in which the next word goes to @nr_seen.
 * @places: The @place of each of its words.
 * @nr_batched: How much of @batch is filled.
 * @batch: Roots on their way to the worklist.
 */
struct kgc_root_scan {
	struct kgc_roots *roots;
	struct kgc_heap *heap;
	u64 extent;
	u64 pointer_guard;
	u32 place;
	unsigned long nr_seen;
	unsigned long nr_sums;
	u64 bases;
	u64 starts;
	u64 indexes;
	u64 wide;
	u64 window[KGC_WINDOW_WORDS];
	u32 places[KGC_WINDOW_WORDS];
	unsigned int nr_batched;
	u64 batch[KGC_ROOT_BATCH];
};

/* Only while a handshake takes roots, since no region is freed then. */
void kgc_root_scan_begin(struct kgc_root_scan *scan, struct kgc_roots *roots);
void kgc_root_scan_end(struct kgc_root_scan *scan);

/* Takes a &struct kgc_root_scan. */
kgc_words_fn kgc_root_scan_words;

/* For the general registers of code that may have been stopped at any instruction. */
void kgc_root_scan_differences(struct kgc_root_scan *scan, const u64 *registers, size_t count);

#endif /* KGC_MUTATOR_CONSERVATIVE_H */
