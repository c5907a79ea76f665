// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bitops.h"

/* The first bit that differs from those of @skip, which is all zeros or all ones. */
static inline unsigned long find_other(const unsigned long *map, unsigned long bits,
				       unsigned long from, unsigned long skip)
{
	unsigned long mask = BITMAP_FIRST_WORD_MASK(from);

	if (from >= bits)
		return bits;
	for (from = ALIGN_DOWN(from, BITS_PER_LONG); from < bits; from += BITS_PER_LONG) {
		unsigned long word = (READ_ONCE(map[BIT_WORD(from)]) ^ skip) & mask;

		if (word)
			return min(from + __ffs(word), bits);
		mask = ~0UL;
	}
	return bits;
}

unsigned long find_next_bit(const unsigned long *map, unsigned long bits, unsigned long from)
{
	return find_other(map, bits, from, 0);
}

unsigned long find_next_zero_bit(const unsigned long *map, unsigned long bits, unsigned long from)
{
	return find_other(map, bits, from, ~0UL);
}

/* The bits of word @index that lie in [@start, @end), which overlaps it. */
static unsigned long range_mask(unsigned long index, unsigned long start, unsigned long end)
{
	return (index == BIT_WORD(start) ? BITMAP_FIRST_WORD_MASK(start) : ~0UL) &
	       (index == BIT_WORD(end - 1) ? BITMAP_LAST_WORD_MASK(end) : ~0UL);
}

unsigned long find_last_bit(const unsigned long *map, unsigned long bits)
{
	for (unsigned long i = BITS_TO_LONGS(bits); i--;) {
		unsigned long word = READ_ONCE(map[i]) & range_mask(i, 0, bits);

		if (word)
			return i * BITS_PER_LONG + __fls(word);
	}
	return bits;
}

unsigned long bitmap_find_next_zero_area(const unsigned long *map, unsigned long bits,
					 unsigned long from, unsigned int count,
					 unsigned long align_mask)
{
	for (;;) {
		unsigned long start = ALIGN(find_next_zero_bit(map, bits, from), align_mask + 1);
		unsigned long end = start + count;

		if (end > bits)
			return end;
		from = find_next_bit(map, end, start);
		if (from == end)
			return start;
	}
}

unsigned int bitmap_weight(const unsigned long *map, unsigned int bits)
{
	unsigned int weight = 0;

	for (unsigned long i = 0; i < BITS_TO_LONGS(bits); i++)
		weight += hweight64(map[i] & range_mask(i, 0, bits));
	return weight;
}

void bitmap_set(unsigned long *map, unsigned int start, unsigned int count)
{
	for (unsigned long i = BIT_WORD(start); count && i < BITS_TO_LONGS(start + count); i++)
		map[i] |= range_mask(i, start, start + count);
}

void bitmap_clear(unsigned long *map, unsigned int start, unsigned int count)
{
	for (unsigned long i = BIT_WORD(start); count && i < BITS_TO_LONGS(start + count); i++)
		map[i] &= ~range_mask(i, start, start + count);
}

void bitmap_or(unsigned long *to, const unsigned long *a, const unsigned long *b, unsigned int bits)
{
	for (unsigned long i = 0; i < BITS_TO_LONGS(bits); i++)
		to[i] = a[i] | b[i];
}

bool bitmap_and(unsigned long *to, const unsigned long *a, const unsigned long *b,
		unsigned int bits)
{
	for (unsigned long i = 0; i < BITS_TO_LONGS(bits); i++)
		to[i] = a[i] & b[i];
	return !bitmap_empty(to, bits);
}

bool bitmap_andnot(unsigned long *to, const unsigned long *a, const unsigned long *b,
		   unsigned int bits)
{
	for (unsigned long i = 0; i < BITS_TO_LONGS(bits); i++)
		to[i] = a[i] & ~b[i];
	return !bitmap_empty(to, bits);
}

bool bitmap_equal(const unsigned long *a, const unsigned long *b, unsigned int bits)
{
	for (unsigned long i = 0; i < BITS_TO_LONGS(bits); i++) {
		if ((a[i] ^ b[i]) & range_mask(i, 0, bits))
			return false;
	}
	return true;
}
