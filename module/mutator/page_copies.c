// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "heap/space.h"
#include "mutator/frames.h"
#include "mutator/page_copies.h"

/* It is the smallest page, so a piece is readable either as a whole or not at all. */
#define PIECE_BYTES	SZ_4K
#define PIECE_WORDS	(PIECE_BYTES / KGC_WORD_BYTES)

/* Neighbouring records lead to a few places, since malloc() keeps each size apart. */
#define PIECES		15

/* A longer range shares its page with too few others to pay for the copy. */
#define MAX_RANGE_BYTES	(PIECE_BYTES / 2)

/**
 * struct kgc_page_copies - the latest pieces, each in the place that its address gives
 * @process: Whose they are.
 * @ends: The address past each piece, or 0 if there is none.
 * @words: Their contents.
 */
struct kgc_page_copies {
	struct kgc_process *process;
	u64 ends[PIECES];
	u64 words[PIECES][PIECE_WORDS];
};

struct kgc_page_copies *kgc_page_copies_create(struct kgc_process *process)
{
	struct kgc_page_copies *copies = kvmalloc(sizeof(*copies), KGC_GFP_OPTIONAL);

	if (copies) {
		copies->process = process;
		memset(copies->ends, 0, sizeof(copies->ends));
	}
	return copies;
}

void kgc_page_copies_destroy(struct kgc_page_copies *copies)
{
	kvfree(copies);
}

/* A word may tear, but not one of a range that is due. */
static void copy_words(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_word_reader *reader = arg;

	memcpy(reader->words + reader->count, words, count * sizeof(*words));
	reader->count += count;
}

/* Returns the copy of the word at @address, or NULL. It leaves the neighbouring pieces alone. */
static const u64 *find_word(struct kgc_page_copies *copies, u64 address)
{
	u64 start = ALIGN_DOWN(address, PIECE_BYTES), end = start + PIECE_BYTES;
	unsigned int place = address / PIECE_BYTES % PIECES;
	struct kgc_word_reader reader = { copies->words[place] };

	if (!end)
		return NULL;
	if (copies->ends[place] != end) {
		copies->ends[place] = 0;
		if (kgc_process_scan(copies->process, start, end, KGC_SCAN_READABLE, copy_words,
				     &reader) ||
		    reader.count != PIECE_WORDS)
			return NULL;
		copies->ends[place] = end;
	}
	return reader.words + (address - start) / KGC_WORD_BYTES;
}

bool kgc_page_copies_scan(struct kgc_page_copies *copies, u64 start, u64 end, kgc_words_fn *fn,
			  void *arg)
{
	u64 middle = max(start, ALIGN_DOWN(end - 1, PIECE_BYTES));
	const u64 *first, *second;

	if (!copies || start >= end || end - start > MAX_RANGE_BYTES)
		return false;
	first = find_word(copies, start);
	second = first ? find_word(copies, middle) : NULL;
	if (!second)
		return false;
	if (start < middle)
		fn(arg, start, first, (middle - start) / KGC_WORD_BYTES);
	fn(arg, middle, second, (end - middle) / KGC_WORD_BYTES);
	return true;
}
