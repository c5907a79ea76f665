/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Arithmetic: minima, alignment, logarithms, division, overflow and sizes.
 */
#ifndef KGC_SHIM_MATH_H
#define KGC_SHIM_MATH_H

#include "compiler.h"

#define SHIM_PICK_ONCE(op, a, b, x, y) \
	({ __auto_type x = (a); __auto_type y = (b); x op y ? x : y; })
#define SHIM_PICK(op, a, b)							\
	__builtin_choose_expr(__builtin_constant_p((a) op (b)), (a) op (b) ? (a) : (b),	\
			      SHIM_PICK_ONCE(op, a, b, SHIM_UNIQUE(x), SHIM_UNIQUE(y)))

#define min(a, b)			SHIM_PICK(<, a, b)
#define max(a, b)			SHIM_PICK(>, a, b)
#define min3(a, b, c)			min(min(a, b), c)
#define max3(a, b, c)			max(max(a, b), c)
#define min_t(type, a, b)		min((type)(a), (type)(b))
#define max_t(type, a, b)		max((type)(a), (type)(b))
#define clamp(x, low, high)		min(max(x, low), high)
#define clamp_t(type, x, low, high)	min_t(type, max_t(type, x, low), high)
#define clamp_val(x, low, high)		clamp_t(typeof(x), x, low, high)
#define min_not_zero(a, b) \
	({ __auto_type a__ = (a); __auto_type b__ = (b); !a__ ? b__ : !b__ ? a__ : min(a__, b__); })
#define swap(a, b)	do { typeof(a) old__ = (a); (a) = (b); (b) = old__; } while (0)

#define ALIGN_DOWN(x, to)	((x) & ~((typeof(x))(to) - 1))
#define ALIGN(x, to)		ALIGN_DOWN((x) + ((typeof(x))(to) - 1), to)
#define IS_ALIGNED(x, to)	(!((x) & ((typeof(x))(to) - 1)))
#define PTR_ALIGN(ptr, to)	((typeof(ptr))ALIGN((unsigned long)(ptr), to))
#define PAGE_ALIGN(x)		ALIGN(x, PAGE_SIZE)
#define PAGE_ALIGNED(x)		IS_ALIGNED((unsigned long)(x), PAGE_SIZE)
#define offset_in_page(x)	((unsigned long)(x) & ~PAGE_MASK)
#define round_up(x, to)		ALIGN(x, to)
#define round_down(x, to)	ALIGN_DOWN(x, to)
#define rounddown(x, to)	((x) / (to) * (to))
#define roundup(x, to)		rounddown((x) + (to) - 1, to)
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define DIV_ROUND_UP_ULL(n, d)	DIV_ROUND_UP((u64)(n), d)
#define mult_frac(x, n, d)	((x) / (d) * (n) + (x) % (d) * (n) / (d))
#define lower_32_bits(x)	((u32)(x))
#define upper_32_bits(x)	((u32)((u64)(x) >> 32))

#define ilog2(x)		(63 - __builtin_clzll((u64)(x) | 1))
#define order_base_2(x)		((x) > 1 ? ilog2((x) - 1) + 1 : 0)
#define roundup_pow_of_two(x)	(1UL << order_base_2(x))
#define rounddown_pow_of_two(x)	(1UL << ilog2(x))
#define is_power_of_2(x)	((x) && !((x) & ((x) - 1)))

#define div_u64(n, d)		((u64)(n) / (u32)(d))
#define div64_u64(n, d)		((u64)(n) / (u64)(d))
#define div64_ul(n, d)		div64_u64(n, d)

static inline u64 mul_u64_u64_div_u64(u64 a, u64 b, u64 divisor)
{
	return (__uint128_t)a * b / divisor;
}

static inline unsigned long int_sqrt(unsigned long square)
{
	unsigned long root = 0;

	for (unsigned long bit = 1UL << 31; bit; bit >>= 1)
		if ((root | bit) * (root | bit) <= square)
			root |= bit;
	return root;
}

#define check_add_overflow(a, b, result)	__builtin_add_overflow(a, b, result)
#define check_sub_overflow(a, b, result)	__builtin_sub_overflow(a, b, result)
#define check_mul_overflow(a, b, result)	__builtin_mul_overflow(a, b, result)

static inline size_t size_add(size_t a, size_t b)
{
	return check_add_overflow(a, b, &a) ? SIZE_MAX : a;
}

static inline size_t size_mul(size_t a, size_t b)
{
	return check_mul_overflow(a, b, &a) ? SIZE_MAX : a;
}

#define array_size(a, b)		size_mul(a, b)
#define flex_array_size(ptr, member, n)	size_mul(sizeof(*(ptr)->member), n)
#define struct_size(ptr, member, n)	size_add(sizeof(*(ptr)), flex_array_size(ptr, member, n))

#define SZ_1K		(1 << 10)
#define SZ_2K		(1 << 11)
#define SZ_4K		(1 << 12)
#define SZ_8K		(1 << 13)
#define SZ_16K		(1 << 14)
#define SZ_32K		(1 << 15)
#define SZ_64K		(1 << 16)
#define SZ_128K		(1 << 17)
#define SZ_256K		(1 << 18)
#define SZ_512K		(1 << 19)
#define SZ_1M		(1 << 20)
#define SZ_2M		(1 << 21)
#define SZ_4M		(1 << 22)
#define SZ_8M		(1 << 23)
#define SZ_16M		(1 << 24)
#define SZ_32M		(1 << 25)
#define SZ_64M		(1 << 26)
#define SZ_128M		(1 << 27)
#define SZ_256M		(1 << 28)
#define SZ_512M		(1 << 29)
#define SZ_1G		(1 << 30)

#endif /* KGC_SHIM_MATH_H */
