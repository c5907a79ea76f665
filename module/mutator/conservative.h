/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the words of a stack or of the registers may point at.
 *
 * Most pointers appear as they are, perhaps with tags. But a compiler may turn a[i - lo]
 * into (a - 8 * lo) + 8 * i and keep only those two words, and memcmp() keeps one pointer
 * and the difference to the other. Such an address is a base plus a multiple of an index,
 * and both words belong to one function, so they are saved near each other. The scan
 * therefore remembers the latest bases and indexes, and notes their sums as roots too.
 *
 * Nearly all sums are accidents, so each carries a count of the reasons to doubt it: its base
 * is an object's address, as a plain pointer is; its words are not in neighbouring frames, or
 * its step is very long; its scale is not one that an instruction has. A sum with all three is
 * dropped. roots.c lets the others hold an array in place, and asks more to keep one alive.
 */
#ifndef KGC_MUTATOR_CONSERVATIVE_H
#define KGC_MUTATOR_CONSERVATIVE_H

#include "mutator/roots.h"
#include "os/owner.h"

/* Together these keep a scan within a kernel stack frame. */
#define KGC_WINDOW_WORDS	64
#define KGC_WIDE_WINDOW_WORDS	32

/* Zeroes take no room in a backlog, so this is enough for a stack of several MiB. */
#define KGC_BACKLOG_WORDS	SZ_128K

/**
 * struct kgc_term - a word that may be one half of a sum
 * @value: An index, or a base as an offset from the start of the heap.
 * @is_start: The base is the address of an object.
 * @place: The low bits of &kgc_root_scan.place where it was last seen.
 */
struct kgc_term {
	s64 value : 43;
	u64 is_start : 1;
	u64 place : 20;
};

/* The latest terms of one kind, in a ring. @count of them have entered it. */
struct kgc_window {
	unsigned long count;
	struct kgc_term terms[KGC_WINDOW_WORDS];
};

/**
 * struct kgc_root_scan - one pass over a thread or a registered range, innermost first
 * @roots: Where they go.
 * @heap: Whose they are.
 * @process: Whose words are read.
 * @source: The bits that say where they were found; see roots.h.
 * @found: The worklist that they go to, which the caller may change before the scan.
 * @backlog: NULL, or the caller's room for words that are only to be copied at first.
 * @nr_backlog: How many it holds.
 * @overflowed: Some found no room there, and flagged their regions instead.
 * @bytes: How much has been read.
 * @extent: The length of the part of the heap that has ever been in use.
 * @known_start: The offset of the region that the last root was found in.
 * @known_bytes: Its length, or 0.
 * @pointer_guard: The C library's secret for scrambling registers, or 0.
 * @error: Why a signal frame could not be read, or 0.
 * @place: How far the scan has come, in words. Zeroes and the insides of buffers do not count.
 * @run: How many words in a row have looked like data.
 * @nr_sums: How many sums have been noted, with a doubt and without.
 * @nr_wide: How many words have entered @wide.
 * @nr_batched: How much of @batch is filled.
 * @bases: Words that lie near the heap.
 * @indexes: Words that are small numbers.
 * @wide: A ring of words that are neither small nor in the heap, and so could be either half.
 * @batch: Roots on their way to the worklist.
 */
struct kgc_root_scan {
	struct kgc_roots *roots;
	struct kgc_heap *heap;
	struct kgc_process *process;
	u64 source;
	struct kgc_worklist *found;
	u64 *backlog;
	size_t nr_backlog;
	bool overflowed;
	size_t bytes;
	u64 extent;
	u64 known_start;
	u64 known_bytes;
	u64 pointer_guard;
	int error;
	unsigned long place;
	unsigned long run;
	unsigned long nr_sums[2];
	unsigned int nr_wide;
	unsigned int nr_batched;
	struct kgc_window bases;
	struct kgc_window indexes;
	u64 wide[KGC_WIDE_WINDOW_WORDS];
	u64 batch[KGC_ROOT_BATCH];
};

/* Only while a handshake takes roots, since no region is freed then. */
void kgc_root_scan_begin(struct kgc_root_scan *scan, struct kgc_roots *roots,
			 struct kgc_process *process, u32 source);

/* Scans the words that have been copied, which takes many times as long as that did. */
void kgc_root_scan_backlog(struct kgc_root_scan *scan);

/* Returns @err, or else an error after which the scan must be repeated, or 0. */
int kgc_root_scan_end(struct kgc_root_scan *scan, int err);

/* Takes a &struct kgc_root_scan. */
kgc_words_fn kgc_root_scan_words;

/* The same for words that no compiler has laid out, each of which stands for itself. */
kgc_words_fn kgc_root_scan_values;

/* For the general registers of code that may have been stopped at any instruction. */
void kgc_root_scan_interrupted(struct kgc_root_scan *scan, const u64 *registers, size_t count);

#endif /* KGC_MUTATOR_CONSERVATIVE_H */
