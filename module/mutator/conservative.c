// SPDX-License-Identifier: GPL-2.0
#include "mutator/conservative.h"
#include "mutator/frames.h"

/* The worklist of roots may take this much, and half of the memory in use. */
#define MIN_WORKLIST_BYTES		SZ_4M

/* An index has 32 bits and a sign, and eight times that is how far a base can stray. */
#define INDEX_LIMIT		BIT_ULL(33)
#define BASE_REACH		(8 * INDEX_LIMIT)
#define MAX_SCALE_SHIFT		3

/*
 * Words of any size are paired among this many, which covers the registers and the
 * innermost frames. Further out that would make every buffer on a stack slow to scan.
 */
#define WIDE_WORDS		96

/*
 * The start of an object serves as a base among this many words. It is one only by
 * coincidence, and a deep recursion would yield dozens of sums for each frame.
 */
#define START_WORDS		256

/* A scan notes at most this many sums, and one more for each word of the window. */
#define FREE_SUMS		4096

/* Words this close, not counting zeroes, are in one frame or in the registers saved below it. */
#define CLOSE_WORDS		32

/* A word that was among this many latest ones is not paired again. */
#define REPEAT_WORDS		16

static void flush(struct kgc_root_scan *scan)
{
	struct kgc_heap *heap = scan->heap;
	size_t done = kgc_worklist_add(&heap->chunks, &scan->roots->noted, scan->batch,
				       scan->nr_batched,
				       MIN_WORKLIST_BYTES + kgc_space_used(&heap->space) / 2);

	for (; done < scan->nr_batched; done++) {
		struct kgc_region *region = kgc_space_holder(&heap->space,
							     scan->batch[done] & KGC_ROOT_OFFSET);

		if (region)
			WRITE_ONCE(region->all_roots, true);
	}
	scan->nr_batched = 0;
}

static u64 offset_of(const struct kgc_root_scan *scan, u64 address)
{
	return kgc_offset_of(&scan->heap->space.layout, kgc_addr_in(address));
}

/* An address just before a region may belong to the first object in it. */
static bool note_in_heap(struct kgc_root_scan *scan, u64 offset, u64 flags)
{
	struct kgc_space *space = &scan->heap->space;

	if (offset >= scan->extent || !kgc_space_holder(space, offset)) {
		offset = ALIGN_DOWN(offset + KGC_LOOK_AHEAD_BYTES, space->layout.region_bytes);
		if (!kgc_space_holder(space, offset))
			return false;
		flags |= KGC_ROOT_SUM;
	}
	scan->batch[scan->nr_batched++] = offset | flags;
	if (scan->nr_batched == KGC_ROOT_BATCH)
		flush(scan);
	return true;
}

static __always_inline bool note(struct kgc_root_scan *scan, u64 address, u64 flags)
{
	u64 offset = offset_of(scan, address) - 1;

	return offset + KGC_LOOK_AHEAD_BYTES < scan->extent + KGC_LOOK_AHEAD_BYTES &&
	       note_in_heap(scan, offset, flags);
}

static void note_sums(struct kgc_root_scan *scan, u64 base, u64 index, u64 flags)
{
	int shift;

	if (scan->nr_sums >= FREE_SUMS + scan->nr_seen)
		return;
	for (shift = 0; shift <= MAX_SCALE_SHIFT; shift++)
		scan->nr_sums += note(scan, base + (index << shift), flags);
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

static unsigned int ring_index(const struct kgc_root_scan *scan, unsigned int age)
{
	return (scan->nr_seen - 1 - age) % KGC_WINDOW_WORDS;
}

static bool is_apart(const struct kgc_root_scan *scan, unsigned int age)
{
	return scan->place - scan->places[ring_index(scan, age)] > CLOSE_WORDS;
}

static u64 earlier_word(const struct kgc_root_scan *scan, unsigned int age)
{
	return scan->window[ring_index(scan, age)];
}

static u64 sum_flags(const struct kgc_root_scan *scan, unsigned int age, bool from_start)
{
	return KGC_ROOT_SUM | (from_start ? KGC_ROOT_FROM_START : 0) |
	       (is_apart(scan, age) ? KGC_ROOT_APART : 0);
}

/* A recursion has the same words in each frame. */
static bool is_repeat(struct kgc_root_scan *scan, u64 word)
{
	unsigned int age;

	for (age = 0; age < scan->nr_seen && age < REPEAT_WORDS && !is_apart(scan, age); age++) {
		if (earlier_word(scan, age) == word) {
			scan->places[ring_index(scan, age)] = scan->place;
			return true;
		}
	}
	return false;
}

static __always_inline bool is_base(const struct kgc_root_scan *scan, u64 word)
{
	return offset_of(scan, word) + BASE_REACH < scan->extent + 2 * BASE_REACH;
}

static __always_inline bool is_index(u64 word)
{
	return word + INDEX_LIMIT < 2 * INDEX_LIMIT;
}

/* Notes the sums of @word with the words of the window, and then enters it there. */
static void pair(struct kgc_root_scan *scan, u64 word)
{
	bool index = is_index(word);
	bool in_heap = offset_of(scan, word) < scan->extent;
	bool wide = !index && !in_heap && scan->nr_seen < WIDE_WORDS;
	bool start = in_heap && is_object_start(scan, word);
	bool base = is_base(scan, word);
	unsigned int age;
	u64 partners;

	if ((start && scan->nr_seen >= START_WORDS) || is_repeat(scan, word))
		return;

	for (partners = (base ? scan->indexes : 0) | (wide ? scan->wide : 0); partners;
	     partners &= partners - 1) {
		age = __ffs64(partners);
		note_sums(scan, word, earlier_word(scan, age), sum_flags(scan, age, start));
	}
	for (partners = (index ? scan->bases : 0) | (wide ? scan->wide : 0); partners;
	     partners &= partners - 1) {
		age = __ffs64(partners);
		note_sums(scan, earlier_word(scan, age), word,
			  sum_flags(scan, age, scan->starts >> age & 1));
	}

	scan->bases = scan->bases << 1 | base;
	scan->starts = scan->starts << 1 | start;
	scan->indexes = scan->indexes << 1 | index;
	scan->wide = scan->wide << 1 | wide;
	scan->places[scan->nr_seen % KGC_WINDOW_WORDS] = scan->place;
	scan->window[scan->nr_seen++ % KGC_WINDOW_WORDS] = word;
}

static __always_inline void scan_word(struct kgc_root_scan *scan, u64 word)
{
	/* A load strips the colours before it reads its limit, so only tags are left. */
	note(scan, word & (BIT_ULL(48) - 1), 0);
	if (scan->nr_seen < WIDE_WORDS || is_base(scan, word) || is_index(word))
		pair(scan, word);
}

void kgc_root_scan_differences(struct kgc_root_scan *scan, const u64 *registers, size_t count)
{
	size_t i, j;

	for (i = 0; i < count && scan->nr_sums < FREE_SUMS + scan->nr_seen; i++)
		for (j = 0; j < i; j++)
			if (registers[i] && registers[j])
				scan->nr_sums += note(scan, registers[i] + registers[j], 0);
}

static noinline void scan_signal_frame(struct kgc_root_scan *scan, u64 magic_address)
{
	u64 frame[KGC_FRAME_WORDS];

	if (kgc_signal_frame_read(scan->heap->owner, magic_address, frame) > 0)
		kgc_root_scan_differences(scan, frame + KGC_FRAME_REGISTERS_AT,
					  KGC_FRAME_REGISTERS);
}

void kgc_root_scan_words(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_root_scan *scan = arg;
	size_t i;

	for (i = 0; i < count; i++) {
		u64 word = READ_ONCE(words[i]);
		u64 plain = kgc_unscramble(word, scan->pointer_guard);

		if (!word)
			continue;
		scan->place++;
		scan_word(scan, word);
		if (unlikely(is_base(scan, plain & (BIT_ULL(48) - 1)) || is_index(plain)) && plain &&
		    scan->pointer_guard)
			scan_word(scan, plain);
		if (unlikely((u32)word == KGC_FRAME_MAGIC) && address)
			scan_signal_frame(scan, address + i * sizeof(word));
	}
}

void kgc_root_scan_begin(struct kgc_root_scan *scan, struct kgc_roots *roots)
{
	const struct kgc_space *space = &roots->heap->space;

	memset(scan, 0, offsetof(struct kgc_root_scan, window));
	scan->roots = roots;
	scan->heap = roots->heap;
	/* The thread cannot have the address of anything newer than this. */
	scan->extent = READ_ONCE(space->nr_regions) << space->layout.region_shift;
	scan->pointer_guard = READ_ONCE(roots->pointer_guard);
	scan->nr_batched = 0;
}

void kgc_root_scan_end(struct kgc_root_scan *scan)
{
	if (scan->nr_batched)
		flush(scan);
}
