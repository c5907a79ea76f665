/* SPDX-License-Identifier: MIT */
/*
 * Slots and object layouts, as the compiler sees them.
 */
#ifndef KGC_TYPE_H
#define KGC_TYPE_H

#include "../linux/kgc.h"
#include "compiler.h"
#include "slot_list.h"

/*
 * A slot's members exist only to carry its target's type and, as a size, its
 * kind. They are const so that a slot, or a struct with one, cannot be assigned.
 * The first is what an initialiser in KGC_MAKE() sets.
 */
#ifdef __cplusplus
#include "slot_type.hpp"
#else

#define KGC__SLOT(T, kind) \
	union { __typeof__(T) *const kgc__target; const char kgc__kind[kind]; }

#define KGC__IS_ARRAY(x) \
	(__builtin_classify_type(x) == __builtin_classify_type((void *)0) && \
	 !__builtin_types_compatible_p(__typeof__(x), __typeof__(((void)0, (x)))))
#define KGC__KIND(field) \
	sizeof(__builtin_choose_expr(KGC__IS_ARRAY(field), (field), &(field))->kgc__kind)

/* C cannot ask whether a member exists, so any union is taken for a slot. */
#define KGC__IS_UNION(x) \
	(__builtin_classify_type(x) == __builtin_classify_type(*(union kgc__value *)0))
#define KGC__KIND_OR_0(field) \
	(KGC__IS_UNION(field) * \
	 sizeof(__builtin_choose_expr(KGC__IS_UNION(field), &(field), \
				      (union kgc__value *)0)->kgc__kind))

union kgc__value {
	const uint64_t kgc__word;
	uint64_t *const kgc__target;
	const char kgc__kind[KGC_SLOT_VALUE];
};

#define KGC__WORDS(field)	(sizeof(field) / (sizeof(uint64_t)))
#define KGC__IMPLIED_FLAGS(T)	0
#define KGC__WITH_OFFSETS(...)	__VA_ARGS__

/* From a type's name to its struct, for KGC_MAKE(). */
#define KGC__NOTE_STRUCT(name, T)	struct kgc__note_##name { __typeof__(T) *kgc__is; }
#define KGC__STRUCT_OF(name)		__typeof__(*((struct kgc__note_##name *)0)->kgc__is)

#endif

/* <kgc.hpp> redefines this, to learn the layout of each class. */
#define KGC__BIND(name, T)

/**
 * KGC_REF() - the type of a slot that holds null or an object
 * @T: The object's type.
 *
 * A slot lies in a heap object, and is used through kgc_load() and kgc_store().
 * In C each mention is a distinct type; use a typedef to pass slots around.
 */
#define KGC_REF(T)		KGC__SLOT(T, KGC_SLOT_REF)

/**
 * KGC_WEAK() - the type of a slot that does not keep its object alive
 * @T: The object's type.
 *
 * It is used through kgc_load_weak() and kgc_store_weak().
 */
#define KGC_WEAK(T)		KGC__SLOT(T, KGC_SLOT_WEAK)

/**
 * define KGC_VALUE - the type of a slot that holds a tagged word
 *
 * It is used through kgc_load_value() and kgc_store_value().
 */
#ifdef __cplusplus
#define KGC_VALUE		KGC__SLOT(uint64_t, KGC_SLOT_VALUE)
#else
#define KGC_VALUE		union kgc__value
#endif

/* A slot's address as the helpers take it. Does not compile for another kind. */
#define KGC__CELL(slot, kind) \
	((struct kgc__cell *)(uintptr_t)(slot) + \
	 0 * sizeof(char[sizeof((slot)->kgc__kind) == (kind) ? 1 : -1]))

/* Casts to the slot's pointer type, without the member's const. */
#define KGC__TYPED(slot, pointer)	((__typeof__(1 ? (slot)->kgc__target : 0))(pointer))

/**
 * struct kgc_type - an object layout
 * @name: Appears in messages and statistics.
 * @fixed_bytes: The size of the object, or of the part before its tail.
 * @element_bytes: The size of an element of the tail, or 0.
 * @nr_runs: The length of @runs.
 * @flags: &enum kgc_type_flags. With %KGC_TYPE_NAMES_FIELDS, the NUL of @name is followed by
 *	another string, which has a name for each run, with commas between them.
 * @runs: Where the slots are.
 * @cache: A word, zero at first, in which the helpers remember the type's number.
 *
 * KGC_DEFINE_TYPE() fills one in. A runtime may also build them as it runs.
 */
struct kgc_type {
	const char *name;
	uint32_t fixed_bytes;
	uint32_t element_bytes;
	uint32_t nr_runs;
	uint32_t flags;
	const struct kgc_slot_run *runs;
	uint64_t *cache;
};

#define KGC__FIELD(T, field)	(((T *)0)->field)
#define KGC__FIRST(first, ...)	first
#define KGC__RUN(T, field) \
	{ offsetof(T, field), KGC__WORDS(KGC__FIELD(T, field)), KGC__KIND(KGC__FIELD(T, field)) }

/* The arguments after @element are the initialisers of the runs. */
#define KGC__DEFINE_WITH(name, flags, label, fixed, element, ...) \
	KGC__STATIC uint64_t name##_kgc_cache; \
	KGC__WITH_OFFSETS(KGC__STATIC const struct kgc_slot_run name##_kgc_runs[] = { \
		__VA_ARGS__ \
	};) \
	KGC__STATIC const struct kgc_type name = { \
		label, fixed, element, sizeof(name##_kgc_runs) / (sizeof(struct kgc_slot_run)), \
		flags, name##_kgc_runs, &name##_kgc_cache \
	}

#define KGC__DEFINE(name, ...)	KGC__DEFINE_WITH(name, 0, __VA_ARGS__)

#define KGC__NAMES(...)		KGC__JOIN(__VA_ARGS__)
#define KGC__JOIN(fields, ...)	#__VA_ARGS__ "\0" fields

/* @fields has a name for each of the runs that follow @element. */
#define KGC__DEFINE_STRUCT(name, flags, T, fields, fixed, element, ...) \
	KGC__ASSERT(__alignof__(T) <= 16, "kgc aligns objects to 16 bytes at most"); \
	KGC__ASSERT(sizeof(T) <= UINT32_MAX, "a kgc type must be smaller than 4 GiB"); \
	KGC__NOTE_STRUCT(name, T); \
	KGC__DEFINE_WITH(name, (uint32_t)(flags) | (uint32_t)KGC_TYPE_NAMES_FIELDS | \
			 (__alignof__(T) > 8) * (uint32_t)KGC_TYPE_ALIGNED | \
			 KGC__IMPLIED_FLAGS(T), KGC__NAMES(fields, T), fixed, element, __VA_ARGS__)

/**
 * KGC_DEFINE_TYPE() - define a static &struct kgc_type for a struct
 * @name: The variable to define.
 * @...: The struct, and then every field of it that is a slot or an array of
 *	slots, up to 31. A field may be nested, as in ``pair.left``.
 *
 * Its objects are aligned to 16 bytes if the struct needs that, and otherwise to 8. In C++
 * they are %KGC_TYPE_IMMOBILE if the class has a destructor, or a copy that may throw.
 */
#define KGC_DEFINE_TYPE(name, ...)	KGC_DEFINE_TYPE_WITH(name, 0, __VA_ARGS__)

/**
 * KGC_DEFINE_FLEX_TYPE() - the same for a struct that ends in a flexible array
 * @name: The variable to define.
 * @T: The struct.
 * @...: The flexible array, and then the slots as for KGC_DEFINE_TYPE(). A tail
 *	of slots is recognised as such. For a tail of structs, name the slots of
 *	its first element, as in ``entries[0].key``.
 */
#define KGC_DEFINE_FLEX_TYPE(name, T, ...)	KGC_DEFINE_FLEX_TYPE_WITH(name, 0, T, __VA_ARGS__)

/**
 * KGC_DEFINE_TYPE_WITH() - KGC_DEFINE_TYPE() with flags
 * @name: The variable to define.
 * @flags: %KGC_TYPE_IMMOBILE, %KGC_TYPE_ALIGNED or both.
 * @...: As for KGC_DEFINE_TYPE().
 */
#define KGC_DEFINE_TYPE_WITH(name, flags, ...) \
	KGC__DEFINE_STRUCT(name, flags, KGC__FIRST(__VA_ARGS__, 0), #__VA_ARGS__, \
			   sizeof(KGC__FIRST(__VA_ARGS__, 0)), 0, { 0, 0, 0 }, \
			   KGC__RUNS(KGC__FIRST(__VA_ARGS__, 0), __VA_ARGS__)) \
	KGC__BIND(name, KGC__FIRST(__VA_ARGS__, 0))

#define KGC__DEFINE_FLEX(name, flags, T, tail, fields, ...) \
	KGC__DEFINE_STRUCT(name, flags, T, fields, offsetof(T, tail), \
			   sizeof(KGC__FIELD(T, tail)[0]), \
			   { offsetof(T, tail), KGC__KIND_OR_0(KGC__FIELD(T, tail)[0]) != 0, \
			     KGC__KIND_OR_0(KGC__FIELD(T, tail)[0]) }, __VA_ARGS__)

/**
 * KGC_DEFINE_FLEX_TYPE_WITH() - KGC_DEFINE_FLEX_TYPE() with flags
 * @name: The variable to define.
 * @flags: As for KGC_DEFINE_TYPE_WITH().
 * @T: The struct.
 * @...: As for KGC_DEFINE_FLEX_TYPE().
 */
#define KGC_DEFINE_FLEX_TYPE_WITH(name, flags, T, ...) \
	KGC__DEFINE_FLEX(name, flags, T, KGC__FIRST(__VA_ARGS__, 0), #__VA_ARGS__, \
			 KGC__RUNS(T, __VA_ARGS__))

#endif /* KGC_TYPE_H */
