/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Bits and bitmaps. The searches and the operations on ranges are out of line,
 * as they are in the kernel.
 */
#ifndef KGC_SHIM_BITOPS_H
#define KGC_SHIM_BITOPS_H

#include "atomic.h"
#include "math.h"
#include "string.h"

#define BITS_PER_BYTE		8
#define BITS_PER_LONG		64
#define BITS_PER_TYPE(type)	(sizeof(type) * BITS_PER_BYTE)
#define BITS_TO_LONGS(bits)	DIV_ROUND_UP(bits, BITS_PER_TYPE(long))
#define BIT(nr)			(1UL << (nr))
#define BIT_ULL(nr)		(1ULL << (nr))
#define BIT_WORD(nr)		((nr) / BITS_PER_LONG)
#define BIT_MASK(nr)		BIT((nr) % BITS_PER_LONG)
#define GENMASK(high, low)	((~0UL << (low)) & (~0UL >> (63 - (high))))
#define GENMASK_ULL(high, low)	((u64)GENMASK(high, low))

#define BITMAP_FIRST_WORD_MASK(start)	(~0UL << ((start) & 63))
#define BITMAP_LAST_WORD_MASK(bits)	(~0UL >> (-(bits) & 63))
#define DECLARE_BITMAP(name, bits)	unsigned long name[BITS_TO_LONGS(bits)]

#define __ffs(word)	((unsigned long)__builtin_ctzl(word))
#define __ffs64(word)	__ffs(word)
#define __fls(word)	(63UL - __builtin_clzl(word))
#define ffz(word)	__ffs(~(word))
#define fls(word)	fls64((u32)(word))
#define fls_long(word)	fls64(word)
#define hweight32(word)	hweight64((u32)(word))
#define hweight_long	hweight64

static inline u64 ror64(u64 word, unsigned int shift)
{
	return word >> (shift & 63) | word << (-shift & 63);
}

static inline int fls64(u64 word)
{
	return word ? __fls(word) + 1 : 0;
}

#ifdef __x86_64__
extern __attribute__((visibility("hidden"))) bool shim_has_popcnt;

/* Without the instruction, the builtin is a call. */
static inline unsigned long hweight64(u64 word)
{
	if (unlikely(!shim_has_popcnt))
		return __builtin_popcountll(word);
	__asm__ __volatile__("popcnt %0, %0" : "+r"(word) : : "cc");
	return word;
}
#else
#define hweight64(word)	((unsigned long)__builtin_popcountll(word))
#endif

static inline bool test_bit(unsigned long nr, const unsigned long *map)
{
	return READ_ONCE(map[BIT_WORD(nr)]) >> (nr % BITS_PER_LONG) & 1;
}

static inline void set_bit(unsigned long nr, unsigned long *map)
{
	__atomic_fetch_or(&map[BIT_WORD(nr)], BIT_MASK(nr), __ATOMIC_RELAXED);
}

static inline void clear_bit(unsigned long nr, unsigned long *map)
{
	__atomic_fetch_and(&map[BIT_WORD(nr)], ~BIT_MASK(nr), __ATOMIC_RELAXED);
}

static inline bool test_and_set_bit(unsigned long nr, unsigned long *map)
{
#if defined(KGC_TSAN) || defined(KGC_ASAN) || !defined(__x86_64__)
	unsigned long mask = BIT_MASK(nr);

	return SHIM_RMW(fetch_or, &map[BIT_WORD(nr)], mask, __ATOMIC_SEQ_CST) & mask;
#else
	bool old;

	/* The builtin often becomes a loop, and marking does little else. */
	__asm__ __volatile__("lock; btsq %2, %1" : "=@ccc"(old), "+m"(*map) : "r"(nr) : "memory");
	return old;
#endif
}

#define test_and_set_bit_lock	test_and_set_bit

static inline void clear_bit_unlock(unsigned long nr, unsigned long *map)
{
	__atomic_fetch_and(&map[BIT_WORD(nr)], ~BIT_MASK(nr), __ATOMIC_RELEASE);
}

static inline bool test_and_clear_bit(unsigned long nr, unsigned long *map)
{
	unsigned long mask = BIT_MASK(nr);

	return SHIM_RMW(fetch_and, &map[BIT_WORD(nr)], ~mask, __ATOMIC_SEQ_CST) & mask;
}

static inline void __set_bit(unsigned long nr, unsigned long *map)
{
	map[BIT_WORD(nr)] |= BIT_MASK(nr);
}

static inline void __clear_bit(unsigned long nr, unsigned long *map)
{
	map[BIT_WORD(nr)] &= ~BIT_MASK(nr);
}

static inline bool __test_and_set_bit(unsigned long nr, unsigned long *map)
{
	bool old = test_bit(nr, map);

	__set_bit(nr, map);
	return old;
}

static inline bool __test_and_clear_bit(unsigned long nr, unsigned long *map)
{
	bool old = test_bit(nr, map);

	__clear_bit(nr, map);
	return old;
}

unsigned long find_next_bit(const unsigned long *map, unsigned long bits, unsigned long from);
unsigned long find_next_zero_bit(const unsigned long *map, unsigned long bits, unsigned long from);
unsigned long find_last_bit(const unsigned long *map, unsigned long bits);
unsigned long bitmap_find_next_zero_area(const unsigned long *map, unsigned long bits,
					 unsigned long from, unsigned int count,
					 unsigned long align_mask);
unsigned int bitmap_weight(const unsigned long *map, unsigned int bits);
void bitmap_set(unsigned long *map, unsigned int start, unsigned int count);
void bitmap_clear(unsigned long *map, unsigned int start, unsigned int count);
void bitmap_or(unsigned long *to, const unsigned long *a, const unsigned long *b,
	       unsigned int bits);
bool bitmap_and(unsigned long *to, const unsigned long *a, const unsigned long *b,
		unsigned int bits);
bool bitmap_andnot(unsigned long *to, const unsigned long *a, const unsigned long *b,
		   unsigned int bits);
bool bitmap_equal(const unsigned long *a, const unsigned long *b, unsigned int bits);

#define find_first_bit(map, bits)	find_next_bit(map, bits, 0)
#define find_first_zero_bit(map, bits)	find_next_zero_bit(map, bits, 0)
#define bitmap_size(bits)		(BITS_TO_LONGS(bits) * sizeof(long))
#define bitmap_zero(map, bits)		((void)memset(map, 0, bitmap_size(bits)))
#define bitmap_fill(map, bits)		((void)memset(map, 0xff, bitmap_size(bits)))
#define bitmap_copy(to, from, bits)	((void)memcpy(to, from, bitmap_size(bits)))
#define bitmap_empty(map, bits)		(find_first_bit(map, bits) == (bits))
#define bitmap_full(map, bits)		(find_first_zero_bit(map, bits) == (bits))

#define for_each_set_bit_from(bit, map, bits) \
	for (; (bit) = find_next_bit(map, bits, bit), (bit) < (bits); (bit)++)
#define for_each_set_bit(bit, map, bits) \
	for ((bit) = 0; (bit) = find_next_bit(map, bits, bit), (bit) < (bits); (bit)++)
#define for_each_clear_bit(bit, map, bits) \
	for ((bit) = 0; (bit) = find_next_zero_bit(map, bits, bit), (bit) < (bits); (bit)++)
#define for_each_set_bitrange(start, end, map, bits)				\
	for ((start) = 0; (start) = find_next_bit(map, bits, start),		\
	     (end) = find_next_zero_bit(map, bits, start), (start) < (bits); (start) = (end))
#define for_each_clear_bitrange(start, end, map, bits)				\
	for ((start) = 0; (start) = find_next_zero_bit(map, bits, start),	\
	     (end) = find_next_bit(map, bits, start), (start) < (bits); (start) = (end))

#endif /* KGC_SHIM_BITOPS_H */
