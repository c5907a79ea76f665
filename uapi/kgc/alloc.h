/* SPDX-License-Identifier: MIT */
/*
 * Allocation. Each function returns a zeroed object, or NULL with errno set:
 * ENOMEM when there is no room, EINVAL for a malformed type, ENODEV without a
 * heap, and EUCLEAN once the heap has failed.
 */
#ifndef KGC_ALLOC_H
#define KGC_ALLOC_H

#include "device.h"
#include "type.h"

/* How far past the cursor to fetch, so that the next objects find their lines. */
#define KGC__PREFETCH_BYTES	512
#define KGC__LOOP_ZERO_BYTES	128

KGC__DEFINE(kgc__bytes_type, "bytes", 0, 1, { 0, 0, 0 });
KGC__DEFINE_WITH(kgc__aligned_bytes_type, KGC_TYPE_ALIGNED, "aligned bytes", 0, 1, { 0, 0, 0 });
KGC__DEFINE_WITH(kgc__immobile_bytes_type, (uint32_t)KGC_TYPE_ALIGNED | KGC_TYPE_IMMOBILE,
		 "immobile bytes", 0, 1, { 0, 0, 0 });
KGC__DEFINE(kgc__refs_type, "refs", 0, 8, { 0, 1, KGC_SLOT_REF });

/* Sends an aligned type down the slow path, so that no other type pays for a test. */
#define KGC__ALIGNED_BIT	((uint64_t)1 << 32)

/* The type's part of a header, or more if it is aligned or this heap has not numbered it. */
KGC__FAST uint64_t kgc__type_bits(struct kgc_thread_block *self, const struct kgc_type *type)
{
	return KGC__READ(*type->cache) ^ self->type_key;
}

/* Whether those bits are a number and no more. */
KGC__FAST bool kgc__is_plain(uint64_t type_bits)
{
	return type_bits < (uint64_t)1 << KGC_HEADER_SIZE_SHIFT;
}

/* A call costs more than a short loop, and memset()'s masked stores stall the next load. */
KGC__FAST void kgc__zero(void *object, size_t padded)
{
	struct kgc__cell *cell = (struct kgc__cell *)object;

	if (__builtin_constant_p(padded) || padded > KGC__LOOP_ZERO_BYTES) {
		__builtin_memset(object, 0, padded);
		return;
	}
	do {
		padded -= sizeof(*cell);
		/* Atomic only so that the compiler does not make a memset() of it. */
		KGC__WRITE(cell++->word, 0);
	} while (padded);
}

KGC__FAST size_t kgc__padded(size_t bytes)
{
	return bytes ? (bytes + 7) & ~(size_t)7 : 8;
}

/* Inside a barrier, writes the header of an object that will lie from *@payload to *@end. */
KGC__FAST bool kgc__open_object(struct kgc_thread_block *self, uint64_t type_bits, size_t bytes,
				uint64_t *payload, uint64_t *end)
{
	uint64_t start = self->cursor;

	*end = start + KGC_HEADER_BYTES + kgc__padded(bytes);
	if (KGC__UNLIKELY(*end > KGC__READ(self->alloc_limit)))
		return false;
	__builtin_prefetch(kgc__cell_at(*end + KGC__PREFETCH_BYTES), 1);
	kgc__cell_at(start)->word = type_bits | (uint64_t)bytes << KGC_HEADER_SIZE_SHIFT;
	*payload = start + KGC_HEADER_BYTES;
	return true;
}

KGC__FAST void kgc__close_object(struct kgc_thread_block *self, uint64_t end)
{
	/* The kernel walks the buffer up to the cursor. Model: abandon. */
	KGC__BARRIER();
	KGC__WRITE(self->cursor, end);
	kgc__end(self);
}

KGC__FAST bool kgc__bump(uint64_t type_bits, size_t bytes, void **object)
{
	struct kgc_thread_block *self = kgc__begin();
	uint64_t payload, end;

	if (!kgc__open_object(self, type_bits, bytes, &payload, &end)) {
		kgc__end(self);
		return false;
	}
	*object = kgc__pointer(payload);
	kgc__zero(*object, kgc__padded(bytes));
	kgc__close_object(self, end);
	return true;
}

KGC__COLD void *kgc__fail_alloc(int err)
{
	errno = -err;
	return NULL;
}

KGC__COLD int kgc__add_type(const struct kgc_type *type)
{
	struct kgc_ioc_type arg = KGC__ZERO;
	int err;

	arg.flags = type->flags;
	arg.fixed_bytes = type->fixed_bytes;
	arg.element_bytes = type->element_bytes;
	arg.nr_runs = type->nr_runs;
	arg.runs = kgc__address(type->runs);
	snprintf(arg.name, sizeof(arg.name), "%.*s", (int)sizeof(arg.name) - 1,
		 type->name ? type->name : "unnamed");
	if (type->name && (type->flags & KGC_TYPE_NAMES_FIELDS)) {
		const char *fields = (const char *)kgc__pointer(kgc__address(type->name) +
								strlen(type->name) + 1);
		size_t length = strlen(fields);

		arg.fields = kgc__address(fields);
		arg.field_bytes = (uint32_t)(length < KGC_MAX_FIELD_BYTES ? length :
									     KGC_MAX_FIELD_BYTES);
	}
	err = kgc__call(KGC_IOC_TYPE_ADD, &arg, sizeof(arg));
	if (err == -EINVAL)
		fprintf(stderr, "kgc: type \"%s\" has too many, misplaced or repeated slots\n",
			arg.name);
	if (!err)
		KGC__WRITE(*type->cache,
			   (kgc__self->type_key | (uint64_t)arg.id << KGC_HEADER_TYPE_SHIFT) ^
			   (type->flags & KGC_TYPE_ALIGNED ? KGC__ALIGNED_BIT : 0));
	return err;
}

/* Returns the type's number in this heap, or a negative errno. */
static inline int kgc__number(const struct kgc_type *type)
{
	int err = kgc_attach();
	uint64_t bits = kgc__type_bits(kgc__self, type) & ~KGC__ALIGNED_BIT;

	if (!err && (!bits || bits >> 32))
		err = kgc__add_type(type);
	return err ? err : (int)((uint32_t)KGC__READ(*type->cache) >> KGC_HEADER_TYPE_SHIFT);
}

/* Whether the next object will be aligned. A filler of three words changes that. */
KGC__FAST bool kgc__align_cursor(int filler)
{
	void *garbage;

	return (kgc__self->cursor & 8) ||
	       kgc__bump((uint64_t)filler << KGC_HEADER_TYPE_SHIFT, 16, &garbage);
}

/* For a type that has its number in this heap. */
KGC__SLOW void *kgc__alloc_numbered(uint32_t id, uint32_t flags, size_t bytes)
{
	struct kgc_ioc_alloc arg = { 0, 0, id, 0, bytes };
	int err, filler = flags & KGC_TYPE_ALIGNED ? kgc__number(&kgc__bytes_type) : 0;
	void *object;

	if (filler < 0)
		return kgc__fail_alloc(filler);
	if (bytes > KGC_INLINE_BYTES) {
		err = kgc__call(KGC_IOC_ALLOC, &arg, sizeof(arg));
		return err ? kgc__fail_alloc(err) : kgc__take_handed();
	}
	while ((filler && !kgc__align_cursor(filler)) ||
	       !kgc__bump((uint64_t)id << KGC_HEADER_TYPE_SHIFT, bytes, &object)) {
		err = kgc__call(KGC_IOC_REFILL, &arg, sizeof(arg));
		if (err)
			return kgc__fail_alloc(err);
	}
	return object;
}

KGC__SLOW void *kgc__alloc_slow(const struct kgc_type *type, size_t bytes)
{
	int id = kgc__number(type);

	return id < 0 ? kgc__fail_alloc(id) : kgc__alloc_numbered((uint32_t)id, type->flags, bytes);
}

KGC__FAST void *kgc__alloc(const struct kgc_type *type, size_t bytes)
{
	uint64_t type_bits = kgc__type_bits(kgc__self, type);
	void *object;

	if (KGC__LIKELY(bytes <= KGC_INLINE_BYTES && kgc__is_plain(type_bits) &&
			kgc__bump(type_bits, bytes, &object)))
		return object;
	return kgc__alloc_slow(type, bytes);
}

/**
 * kgc_new() - allocate an object
 * @type: Its layout. A tail, if it has one, is empty.
 *
 * Return: The zeroed object, aligned to at least 8 bytes, or NULL with errno set.
 */
KGC__FAST void *kgc_new(const struct kgc_type *type)
{
	return kgc__alloc(type, type->fixed_bytes);
}

/**
 * kgc_new_flex() - allocate an object with a tail
 * @type: Its layout, from KGC_DEFINE_FLEX_TYPE().
 * @count: The number of elements in the tail.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_flex(const struct kgc_type *type, size_t count)
{
	size_t bytes;

	if (KGC__UNLIKELY(!type->element_bytes && count))
		return kgc__fail_alloc(-EINVAL);
	if (KGC__UNLIKELY(__builtin_mul_overflow(count, (size_t)type->element_bytes, &bytes) ||
			  __builtin_add_overflow(bytes, (size_t)type->fixed_bytes, &bytes)))
		return kgc__fail_alloc(-ENOMEM);
	return kgc__alloc(type, bytes);
}

/**
 * kgc_new_bytes() - allocate a buffer that the collector does not look into
 * @bytes: Its size.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_bytes(size_t bytes)
{
	return kgc__alloc(&kgc__bytes_type, bytes);
}

/**
 * kgc_new_aligned_bytes() - the same at a multiple of 16, as from malloc()
 * @bytes: Its size.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_aligned_bytes(size_t bytes)
{
	return kgc__alloc(&kgc__aligned_bytes_type, bytes);
}

/**
 * kgc_new_immobile_bytes() - an aligned buffer that never moves
 * @bytes: Its size.
 *
 * A plain pointer into it may be kept anywhere, for as long as a slot or a root keeps it alive.
 * That suits bytecode, and data that is lent to other code. Such a pointer keeps nothing
 * itself, and nor does a local that was read from it.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_immobile_bytes(size_t bytes)
{
	return kgc__alloc(&kgc__immobile_bytes_type, bytes);
}

/**
 * kgc_new_refs() - allocate an array of KGC_REF() slots
 * @count: Their number.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_refs(size_t count)
{
	return kgc_new_flex(&kgc__refs_type, count);
}

#endif /* KGC_ALLOC_H */
