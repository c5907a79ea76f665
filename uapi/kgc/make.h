/* SPDX-License-Identifier: MIT */
/*
 * Allocating and initialising in one step. The fields come from a draft: a local struct whose
 * slots hold plain words. A new object is young, so it needs no card, and its slots held nothing,
 * so nothing is overwritten. But while a thread must log what it stores, the object is allocated
 * zeroed and filled in by stores; see MAKING_BY_STORES in the models.
 */
#ifndef KGC_MAKE_H
#define KGC_MAKE_H

#include "value.h"

/* The fast path has straight-line code for each word, so a larger struct goes by stores. */
#define KGC__DRAFT_BYTES	128

/* Loops over a constant layout must dissolve. gcc needs telling, and telling stops clang. */
#ifdef __clang__
#define KGC__UNROLL
#else
#define KGC__UNROLL		_Pragma("GCC unroll 17")
#endif

#define kgc__for_each_word(offset, type) \
	KGC__UNROLL for (offset = 0; offset < (type)->fixed_bytes; offset += 8)

/* The kind of slot at @offset in the fixed part, or 0 for data. */
KGC__FAST uint32_t kgc__fixed_kind(const struct kgc_type *type, size_t offset)
{
	uint32_t i, kind = 0;

	KGC__UNROLL
	for (i = 0; i < type->nr_runs; i++)
		if (offset - type->runs[i].offset < (size_t)type->runs[i].count * 8)
			kind = type->runs[i].kind;
	return kind;
}

KGC__FAST uint64_t kgc__draft_word(const struct kgc_type *type, const void *draft, size_t offset)
{
	uint64_t word = 0;

	if (offset + 8 <= type->fixed_bytes)
		return ((const struct kgc__cell *)draft)[offset / 8].word;
	__builtin_memcpy(&word, (const char *)draft + offset, type->fixed_bytes % 8);
	return word;
}

KGC__FATAL void kgc__die_of_raw_slot(const struct kgc_type *type, size_t offset)
{
	fprintf(stderr, "kgc: the slot at offset %zu of a new %s %s\n", offset, type->name,
		"was given a raw slot or a foreign pointer; read a slot with kgc_load()");
	abort();
}

KGC__SLOW void *kgc__make_by_stores(const struct kgc_type *type, const void *draft)
{
	struct kgc__cell *cells = (struct kgc__cell *)kgc_new(type);
	size_t offset;

	for (offset = 0; cells && offset < type->fixed_bytes; offset += 8) {
		uint64_t word = kgc__draft_word(type, draft, offset);
		uint32_t kind = kgc__fixed_kind(type, offset);

		kgc__check_tagging();
		if (!kind)
			cells[offset / 8].word = word;
		else if (!kgc__holds_ref(kgc__self, word, kgc__kind_is_tagged(kind)) ||
			 (word & KGC_REF_BITS) - kgc__self->base < kgc__self->heap_bytes)
			kgc__store(&cells[offset / 8], word, kind);
		else
			kgc__die_of_raw_slot(type, offset);
	}
	return cells;
}

KGC__FAST bool kgc__make_at_once(const struct kgc_type *type, const void *draft, void **object)
{
	struct kgc_thread_block *self = kgc__begin();
	uint64_t payload, end, type_bits = kgc__type_bits(self, type);
	size_t offset;

	if (KGC__UNLIKELY(!kgc__is_plain(type_bits)) ||
	    KGC__UNLIKELY(self->flags & KGC_THREAD_LOG_STORED) ||
	    !kgc__open_object(self, type_bits, type->fixed_bytes, &payload, &end)) {
		kgc__end(self);
		return false;
	}
	kgc__for_each_word(offset, type) {
		uint64_t word = kgc__draft_word(type, draft, offset);
		uint32_t kind = kgc__fixed_kind(type, offset);

		if (kgc__kind_is_tagged(kind) ? kgc__is_value_ref(self, word) :
						kind && KGC__LIKELY(word))
			word |= self->good_colours;
		kgc__cell_at(payload + offset)->word = word;
	}
	*object = kgc__pointer(payload);
	kgc__close_object(self, end);
	/* This spares the caller its test for NULL. */
	if (!*object)
		__builtin_unreachable();
	return true;
}

/* The slow path gets a copy in @spare, so that the draft itself can stay in registers. */
KGC__FAST void *kgc__make(const struct kgc_type *type, const void *draft, struct kgc__cell *spare)
{
#if defined(__OPTIMIZE__) && !defined(KGC_DEBUG)
	size_t offset;
	void *object;

	if (type->fixed_bytes > KGC__DRAFT_BYTES)
		return kgc__make_by_stores(type, draft);
	if (KGC__LIKELY(kgc__make_at_once(type, draft, &object)))
		return object;
	kgc__for_each_word(offset, type)
		spare[offset / 8].word = kgc__draft_word(type, draft, offset);
	return kgc__make_by_stores(type, spare);
#else
	(void)spare;
	return kgc__make_by_stores(type, draft);
#endif
}

#define KGC__SPARE_WORDS(T)	(sizeof(T) > KGC__DRAFT_BYTES ? 1 : (sizeof(T) + 7) / 8)

/*
 * The tail aligns a draft, so that a scan finds its pointers. It also makes over three quarters
 * of it zero, for which compilers clear the whole: what the stack had in the struct's padding
 * might look like a slot to "verify".
 */
#define KGC__DRAFT(T)	struct { T object; uint64_t tail[3 * KGC__SPARE_WORDS(T) + 1]; }

/* The number keeps the local of a nested use from shadowing this one. */
#define KGC__MAKE(type, T, n, ...) __extension__({ \
	struct kgc__cell kgc__spare##n[KGC__SPARE_WORDS(T)]; \
	(T *)kgc__make(type, &(KGC__DRAFT(T)) { .object = { __VA_ARGS__ } }, kgc__spare##n); \
})
#define KGC__MAKE_NUMBERED(...)	KGC__MAKE(__VA_ARGS__)

/**
 * KGC_MAKE() - allocate an object with its fields, in one step
 * @name: A type from KGC_DEFINE_TYPE(), without the ``&``. A tail, if it has one, is empty.
 * @...: The struct's initialisers. That of a slot goes in braces, and is what kgc_store()
 *	or kgc_store_value() would take: ``.next = { kgc_load(&old->next) }``.
 *
 * For a struct of up to 128 bytes and the usual alignment, this takes half the instructions of
 * kgc_new() and stores. Fields that are left out are zero. A slot's initialiser cannot be another
 * slot, which %KGC_DEBUG and unoptimised builds always catch. A slot that the type leaves out is
 * copied as data, so no check finds it until it is stored to. C++ has ``kgc::make()`` instead.
 *
 * Return: A pointer to that struct, or NULL with errno set.
 */
#ifndef __cplusplus
#define KGC_MAKE(name, ...) \
	KGC__MAKE_NUMBERED(&(name), KGC__STRUCT_OF(name), __COUNTER__, __VA_ARGS__)
#endif

#endif /* KGC_MAKE_H */
