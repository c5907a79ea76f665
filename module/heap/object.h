/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Object headers. The owner can rewrite one at any time, so callers read it once
 * and check the size against the region before they use it.
 */
#ifndef KGC_HEAP_OBJECT_H
#define KGC_HEAP_OBJECT_H

#include <linux/kernel.h>
#include <linux/kgc.h>

#define KGC_WORD_BYTES		8
#define KGC_MIN_OBJECT_BYTES	16

/* What a thread may have to waste before an aligned object: another with a payload of 16. */
#define KGC_FILLER_BYTES	24

/* How far an aligned object has to be from the offset @at, in either direction. */
static inline size_t kgc_misalignment(unsigned long at)
{
	return (at + KGC_HEADER_BYTES) % (2 * KGC_WORD_BYTES);
}

static inline u32 kgc_header_type(u64 header)
{
	return header >> KGC_HEADER_TYPE_SHIFT & KGC_HEADER_TYPE_MASK;
}

/* @large comes from the region, not from the header. */
static inline size_t kgc_header_payload(u64 header, bool large)
{
	header >>= KGC_HEADER_SIZE_SHIFT;
	return large ? header : header & KGC_HEADER_SIZE_MASK;
}

static inline u64 kgc_header(u32 type, size_t payload, bool large)
{
	return (u64)payload << KGC_HEADER_SIZE_SHIFT | (u64)type << KGC_HEADER_TYPE_SHIFT |
	       (large ? KGC_HEADER_LARGE : 0);
}

/* With the header and the padding. */
static inline size_t kgc_object_bytes(size_t payload)
{
	return payload ? ALIGN(KGC_HEADER_BYTES + payload, KGC_WORD_BYTES) : KGC_MIN_OBJECT_BYTES;
}

#endif /* KGC_HEAP_OBJECT_H */
