// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "mutator/conservative.h"
#include "mutator/frames.h"

/* An index has 32 bits and a sign, and a base strays by that times the largest scale. */
#define INDEX_LIMIT		BIT_ULL(33)
#define BASE_REACH		(32 * INDEX_LIMIT)

/* Words this close are in one frame, or in the registers that are saved below it. */
#define CLOSE_WORDS		48

/*
 * Text, doubles and hashes have bits set far above those of any address. More such words in
 * a row than this are the inside of a buffer.
 */
#define DATA_LIMIT		BIT_ULL(56)
#define RUN_WORDS		4

/*
 * Larger indexes, and differences from memory elsewhere, are tried for this many words.
 * Going on would make every frame of a deep stack slow to scan.
 */
#define WIDE_WORDS		96

/*
 * An object's address serves as a base up to this place. It is one only by coincidence,
 * and a deep recursion would yield dozens of sums for each frame.
 */
#define START_PLACES		256

/*
 * A long step is doubted like one between distant words: from an object's address, or
 * downwards, which is the way from the libraries to the heap.
 */
#define LONG_FROM_START		SZ_1M
#define LONG_DOWNWARDS		SZ_1G

/* A scan notes at most this many sums with doubts, and as many without, plus one per word. */
#define FREE_SUMS		4096

/* An instruction can scale an index by the first four. A compiler that saves space multiplies. */
static const s8 scales[] = { 1, 2, 4, 8, 16, 24, 32, -1, -2, -4, -8, -16, -24 };

#define USUAL_SCALES		4

static void flush(struct kgc_root_scan *scan)
{
	scan->overflowed |= !kgc_roots_add(scan->roots, scan->found, scan->batch, scan->nr_batched);
	scan->nr_batched = 0;
}

static u64 offset_of(const struct kgc_root_scan *scan, u64 address)
{
	return kgc_offset_of(&scan->heap->space.layout, kgc_addr_in(address));
}

static __always_inline void add_root(struct kgc_root_scan *scan, u64 root)
{
	scan->batch[scan->nr_batched++] = root | scan->source;
	if (scan->nr_batched == KGC_ROOT_BATCH)
		flush(scan);
}

/* An address just outside a region may belong to the first or the last object in it. */
static bool note_near_heap(struct kgc_root_scan *scan, long offset, u64 flags)
{
	struct kgc_space *space = &scan->heap->space;
	long slack = flags & KGC_ROOT_ROUGH ? KGC_ROUGH_BYTES : KGC_LOOK_AHEAD_BYTES;
	const struct kgc_region *region = kgc_space_holder(space, offset);

	if (region) {
		scan->known_start = READ_ONCE(region->offset);
		scan->known_bytes = READ_ONCE(region->bytes);
	} else {
		if (kgc_space_holder(space, offset + slack))
			offset = ALIGN_DOWN(offset + slack, space->layout.region_bytes);
		else if (!(flags & KGC_ROOT_ROUGH) || !kgc_space_holder(space, offset - slack))
			return false;
		flags |= KGC_ROOT_SUM;
	}
	add_root(scan, offset | flags);
	return true;
}

static __always_inline bool is_near_heap(u64 offset, u64 extent)
{
	return offset + KGC_ROUGH_BYTES < extent + 2 * KGC_ROUGH_BYTES;
}

/* Notes the address that lies @offset into the heap, if there is anything there. */
static __always_inline bool note(struct kgc_root_scan *scan, u64 offset, u64 flags)
{
	if (offset - 1 - scan->known_start < scan->known_bytes) {
		add_root(scan, (offset - 1) | flags);
		return true;
	}
	return is_near_heap(offset, scan->extent) && note_near_heap(scan, offset - 1, flags);
}

static bool is_long_step(u64 step, int scale, bool from_start)
{
	/* Large objects all start a region, so any round number leads from one to another. */
	if (from_start)
		return step + LONG_FROM_START >= 2 * LONG_FROM_START ||
		       IS_ALIGNED(step, BIT(KGC_MIN_REGION_SHIFT));
	return scale < 0 && -step >= LONG_DOWNWARDS && -step < BASE_REACH;
}

static void note_sums(struct kgc_root_scan *scan, u64 base, u64 index, bool is_start, bool apart)
{
	int i, count = is_start && apart ? USUAL_SCALES : ARRAY_SIZE(scales);
	u64 extent = scan->extent;

	for (i = 0; i < count; i++) {
		u64 step = index * scales[i];
		unsigned int doubts;

		/* Nearly all sums end here, and a stack has tens of thousands. */
		if (likely(!is_near_heap(base + step, extent)))
			continue;
		doubts = is_start + (i >= USUAL_SCALES) +
			 (apart || is_long_step(step, scales[i], is_start));
		if (doubts <= 2 && scan->nr_sums[!doubts] < FREE_SUMS + scan->place)
			scan->nr_sums[!doubts] += note(scan, base + step,
						       KGC_ROOT_SUM | doubts * KGC_ROOT_DOUBT);
	}
}

/* Whether @word is an object's address, but for low tags. In a buffer that is a guess. */
static bool is_object_start(const struct kgc_root_scan *scan, u64 word)
{
	struct kgc_heap *heap = scan->heap;
	unsigned long at = offset_of(scan, ALIGN_DOWN(word, KGC_WORD_BYTES)) - KGC_HEADER_BYTES;
	struct kgc_region *region = kgc_space_holder(&heap->space, at);
	const struct kgc_type_info *type;
	size_t payload;
	u64 header;

	if (!region)
		return false;
	at -= region->offset;
	if (at / KGC_WORD_BYTES >= region->nr_starts)
		return false;
	if (!region->walkable)
		return test_bit(at / KGC_WORD_BYTES, region->valid);
	header = READ_ONCE(*kgc_region_word(region, at));
	type = kgc_types_get(&heap->types, kgc_header_type(header));
	payload = kgc_header_payload(header, false);
	return type && payload && payload <= KGC_INLINE_BYTES && kgc_type_allows(type, payload);
}

static struct kgc_term *term_at(struct kgc_window *window, unsigned int age)
{
	if (age >= min_t(unsigned long, window->count, KGC_WINDOW_WORDS))
		return NULL;
	return &window->terms[(window->count - 1 - age) % KGC_WINDOW_WORDS];
}

static bool is_apart(const struct kgc_root_scan *scan, const struct kgc_term *term)
{
	struct kgc_term distance = { .place = scan->place - term->place };

	return distance.place > CLOSE_WORDS;
}

/* Returns false if the value was there already and close, as it is all through a recursion. */
static bool enter(struct kgc_root_scan *scan, struct kgc_window *window, struct kgc_term new)
{
	struct kgc_term *term;
	unsigned int age;

	new.place = scan->place;
	for (age = 0; (term = term_at(window, age)) && !is_apart(scan, term); age++) {
		if (term->value == new.value) {
			*term = new;
			return false;
		}
	}
	window->terms[window->count++ % KGC_WINDOW_WORDS] = new;
	return true;
}

static void pair_base(struct kgc_root_scan *scan, u64 word)
{
	u64 offset = offset_of(scan, word);
	bool is_start = offset < scan->extent && is_object_start(scan, word);
	const struct kgc_term *index;
	unsigned int age;

	if ((is_start && scan->place > START_PLACES) ||
	    !enter(scan, &scan->bases, (struct kgc_term){ offset, is_start }))
		return;
	for (age = 0; (index = term_at(&scan->indexes, age)); age++)
		note_sums(scan, offset, index->value, is_start, is_apart(scan, index));
}

static void pair_index(struct kgc_root_scan *scan, u64 word)
{
	const struct kgc_term *base;
	unsigned int age;

	if (!enter(scan, &scan->indexes, (struct kgc_term){ word }))
		return;
	for (age = 0; (base = term_at(&scan->bases, age)); age++)
		note_sums(scan, base->value, word, base->is_start, is_apart(scan, base));
}

/* Two such words hardly ever add up by accident. */
static void pair_wide(struct kgc_root_scan *scan, u64 word)
{
	unsigned int i, count = min_t(unsigned int, scan->nr_wide, KGC_WIDE_WINDOW_WORDS);

	for (i = 0; i < count; i++)
		if (scan->wide[i] == word)
			return;
	for (i = 0; i < count; i++) {
		note_sums(scan, offset_of(scan, word), scan->wide[i], false, false);
		note_sums(scan, offset_of(scan, scan->wide[i]), word, false, false);
	}
	scan->wide[scan->nr_wide++ % KGC_WIDE_WINDOW_WORDS] = word;
}

static __always_inline bool is_base(const struct kgc_root_scan *scan, u64 word)
{
	return offset_of(scan, word) + BASE_REACH < scan->extent + 2 * BASE_REACH;
}

static __always_inline bool is_index(u64 word)
{
	return word + INDEX_LIMIT < 2 * INDEX_LIMIT;
}

/* A program that inverts an address means to hide it, and two such would add up to a third. */
static bool is_wide(const struct kgc_root_scan *scan, u64 word)
{
	return offset_of(scan, word) >= scan->extent && offset_of(scan, ~word) >= scan->extent;
}

/* A load strips the colours before it reads its limit, so only tags are left. */
static __always_inline void note_word(struct kgc_root_scan *scan, u64 word)
{
	note(scan, offset_of(scan, word & (BIT_ULL(48) - 1)), 0);
}

static __always_inline void scan_word(struct kgc_root_scan *scan, u64 word)
{
	note_word(scan, word);

	scan->run = word + DATA_LIMIT < 2 * DATA_LIMIT ? 0 : scan->run + 1;
	if (scan->run > RUN_WORDS)
		return;
	scan->place++;
	if (is_base(scan, word))
		pair_base(scan, word);
	if (is_index(word))
		pair_index(scan, word);
	else if (scan->nr_wide < WIDE_WORDS && is_wide(scan, word))
		pair_wide(scan, word);
}

void kgc_root_scan_interrupted(struct kgc_root_scan *scan, const u64 *registers, size_t count)
{
	size_t i, j;

	for (i = 0; i < count; i++) {
		note(scan, offset_of(scan, registers[i]), KGC_ROOT_ROUGH);
		for (j = 0; j < i && registers[i]; j++)
			if (registers[j])
				note(scan, offset_of(scan, registers[i] + registers[j]),
				     KGC_ROOT_ROUGH);
	}
}

static noinline void scan_signal_frame(struct kgc_root_scan *scan, u64 magic_address)
{
	u64 frame[KGC_FRAME_WORDS];
	int found = kgc_signal_frame_read(scan->process, magic_address, frame);

	if (found < 0)
		scan->error = found;
	else if (found)
		kgc_root_scan_interrupted(scan, frame + KGC_FRAME_REGISTERS_AT,
					  KGC_FRAME_REGISTERS);
}

static __always_inline void scan_both_ways(struct kgc_root_scan *scan, u64 word)
{
	u64 plain = kgc_unscramble(word, scan->pointer_guard);

	scan_word(scan, word);
	if (unlikely(is_base(scan, plain & (BIT_ULL(48) - 1)) || is_index(plain)) && plain &&
	    scan->pointer_guard)
		scan_word(scan, plain);
}

void kgc_root_scan_backlog(struct kgc_root_scan *scan)
{
	size_t i;

	for (i = 0; i < scan->nr_backlog; i++) {
		scan_both_ways(scan, scan->backlog[i]);
		if (i % (PAGE_SIZE / sizeof(u64)) == 0)
			cond_resched();
	}
	scan->nr_backlog = 0;
}

static void put_off(struct kgc_root_scan *scan, u64 word)
{
	if (scan->nr_backlog == KGC_BACKLOG_WORDS)
		kgc_root_scan_backlog(scan);
	scan->backlog[scan->nr_backlog++] = word;
}

void kgc_root_scan_words(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_root_scan *scan = arg;
	size_t i;

	scan->bytes += count * sizeof(*words);
	for (i = 0; i < count; i++) {
		u64 word = READ_ONCE(words[i]);

		if (!word)
			continue;
		if (unlikely(scan->backlog))
			put_off(scan, word);
		else
			scan_both_ways(scan, word);
		if (unlikely((u32)word == KGC_FRAME_MAGIC) && address)
			scan_signal_frame(scan, address + i * sizeof(word));
	}
}

void kgc_root_scan_values(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_root_scan *scan = arg;

	scan->bytes += count * sizeof(*words);
	for (; count; count--, words++)
		note_word(scan, READ_ONCE(*words));
}

void kgc_root_scan_begin(struct kgc_root_scan *scan, struct kgc_roots *roots,
			 struct kgc_process *process, u32 source)
{
	const struct kgc_space *space = &roots->heap->space;

	memset(scan, 0, offsetof(struct kgc_root_scan, bases));
	scan->roots = roots;
	scan->source = source * KGC_ROOT_SOURCE;
	scan->found = &roots->noted;
	scan->heap = roots->heap;
	scan->process = process;
	/* The thread cannot have the address of anything newer than this. */
	scan->extent = READ_ONCE(space->nr_regions) << space->layout.region_shift;
	scan->pointer_guard = READ_ONCE(roots->pointer_guard);
	scan->bases.count = 0;
	scan->indexes.count = 0;
}

int kgc_root_scan_end(struct kgc_root_scan *scan, int err)
{
	if (scan->nr_batched)
		flush(scan);
	atomic_long_add(scan->bytes, &scan->roots->scanned);
	return err ?: scan->error;
}
