/* SPDX-License-Identifier: MIT */
/*
 * A Lox value is one NaN-boxed word. A number is its IEEE 754 bits plus 2^48,
 * which leaves the top 16 bits clear only for NaNs that arithmetic never makes.
 * Those words are an address with the object's kind in the low three bits, so
 * objects need no field for it. Zeroed memory reads as ABSENT.
 */
#ifndef LOX_VALUE_H
#define LOX_VALUE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct value {
	uint64_t bits;
};

enum tag {
	TAG_INTERNAL,		/* a box or a shape, which no Lox program can see */
	TAG_INSTANCE,
	TAG_STRING,
	TAG_CLOSURE,
	TAG_CLASS,
	TAG_BOUND_METHOD,
	TAG_NATIVE,
	TAG_IMMEDIATE,		/* nil, false and true; the only tag without an address */
};

/* All that the collector has to know of the above. */
#define KGC_TAGGING \
	{ .high_mask = 0xffff, .high_bits = 0, .low_tags = (1 << TAG_IMMEDIATE) - 1 }
#include "heap.h"

#define TAG_MASK	UINT64_C(7)
#define NUMBER_OFFSET	(UINT64_C(1) << 48)

#define ABSENT		((struct value){ 0 })
#define NIL		((struct value){ 0x00 | TAG_IMMEDIATE })
#define FALSE		((struct value){ 0x08 | TAG_IMMEDIATE })
#define TRUE		((struct value){ 0x10 | TAG_IMMEDIATE })

#define likely(x)	__builtin_expect(!!(x), 1)
#define unlikely(x)	__builtin_expect(!!(x), 0)

static inline bool is_absent(struct value value)
{
	return !value.bits;
}

static inline bool is_truthy(struct value value)
{
	return value.bits != NIL.bits && value.bits != FALSE.bits;
}

static inline bool is_number(struct value value)
{
	return value.bits >= NUMBER_OFFSET;
}

static inline struct value number_value(double number)
{
	uint64_t bits;

	memcpy(&bits, &number, sizeof(bits));
	return (struct value){ bits + NUMBER_OFFSET };
}

static inline double as_number(struct value value)
{
	uint64_t bits = value.bits - NUMBER_OFFSET;
	double number;

	memcpy(&number, &bits, sizeof(number));
	return number;
}

static inline bool has_tag(struct value value, enum tag tag)
{
	return (value.bits & (-NUMBER_OFFSET | TAG_MASK)) == tag;
}

static inline struct value object_value(const void *object, enum tag tag)
{
	return (struct value){ (uintptr_t)object + tag };
}

static inline void *as_object(struct value value, enum tag tag)
{
	return (void *)(uintptr_t)(value.bits - tag);
}

/* Strings are interned, and an object has one address at a time. */
static inline bool values_equal(struct value a, struct value b)
{
	if (is_number(a) && is_number(b))
		return as_number(a) == as_number(b);
	return a.bits == b.bits;
}

static inline struct value load_value(const KGC_VALUE *slot)
{
	return (struct value){ kgc_load_value(slot) };
}

static inline void store_value(KGC_VALUE *slot, struct value value)
{
	kgc_store_value(slot, value.bits);
}

#endif /* LOX_VALUE_H */
