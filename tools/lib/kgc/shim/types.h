/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_TYPES_H
#define KGC_SHIM_TYPES_H

#include <linux/types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;
typedef long ssize_t;
typedef unsigned long uintptr_t;
typedef unsigned int gfp_t;
typedef s64 ktime_t;

#define U8_MAX		0xff
#define U16_MAX		0xffff
#define U32_MAX		0xffffffffU
#define U64_MAX		0xffffffffffffffffULL
#define S32_MAX		__INT_MAX__
#define S64_MAX		__LONG_LONG_MAX__

/* The files that use the C library have these from there. */
#ifdef _GNU_SOURCE
#include <limits.h>
#include <stdint.h>
#else
#define INT_MAX		__INT_MAX__
#define UINT_MAX	(~0U)
#define LONG_MAX	__LONG_MAX__
#define ULONG_MAX	(~0UL)
#define SIZE_MAX	__SIZE_MAX__
#endif

/* PAGE_SHIFT comes from the Makefile. musl has its own idea of the size. */
#undef PAGE_SIZE
#define PAGE_SIZE	(1UL << PAGE_SHIFT)
#define PAGE_MASK	(~(PAGE_SIZE - 1))
#define L1_CACHE_BYTES	64
#define SMP_CACHE_BYTES	L1_CACHE_BYTES

#endif /* KGC_SHIM_TYPES_H */
