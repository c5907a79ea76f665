/* SPDX-License-Identifier: MIT */
/*
 * What can be done with an object of any type: its size, its hash and copies.
 */
#ifndef KGC_OBJECT_H
#define KGC_OBJECT_H

#include "copy.h"

KGC__FAST struct kgc__cell *kgc__header(const void *object)
{
	return kgc__cell_at(kgc__address(object) - KGC_HEADER_BYTES);
}

/**
 * kgc_size() - the size that an object was allocated with
 * @object: The start of a heap object.
 *
 * Return: Its exact size in bytes, tail included.
 */
KGC__FAST size_t kgc_size(const void *object)
{
	uint64_t header = KGC__READ(kgc__header(object)->word);
	uint64_t bytes = header >> KGC_HEADER_SIZE_SHIFT;

	return header & KGC_HEADER_LARGE ? bytes : bytes & KGC_HEADER_SIZE_MASK;
}

/* Spreads @seed over the bits of a header's hash, and avoids 0. */
KGC__FAST uint64_t kgc__mix_hash(uint64_t seed)
{
	seed = (seed ^ seed >> 31) * 0x9e3779b97f4a7c15;
	seed = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15;
	seed >>= KGC_HEADER_HASH_SHIFT;
	return seed + !seed;
}

KGC__SLOW uint32_t kgc__hash_slow(const void *object)
{
	struct kgc__cell *cell = kgc__header(object);
	uint64_t header = KGC__READ(cell->word);
	uint64_t hash;

	if (header & KGC_HEADER_LARGE)
		return (uint32_t)kgc__mix_hash(kgc__address(object));

	/* Addresses come round again, but not within one sequence. */
	kgc_poll();
	hash = kgc__mix_hash(kgc__address(object) + kgc__self->sequence * 0x9e3779b97f4a7c15);
	while (!(header >> KGC_HEADER_HASH_SHIFT))
		if (__atomic_compare_exchange_n(&cell->word, &header,
						header | hash << KGC_HEADER_HASH_SHIFT, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			header |= hash << KGC_HEADER_HASH_SHIFT;
	/* The header's address alone would count for the object before this one. */
	kgc_keep_alive(object);
	return (uint32_t)(header >> KGC_HEADER_HASH_SHIFT);
}

/**
 * kgc_hash() - an object's identity hash
 * @object: The start of a heap object.
 *
 * Return: 28 well-mixed bits, never 0, that stay the same when the object moves.
 */
KGC__FAST uint32_t kgc_hash(const void *object)
{
	uint64_t header = KGC__READ(kgc__header(object)->word);

	if (KGC__UNLIKELY((header & KGC_HEADER_LARGE) || !(header >> KGC_HEADER_HASH_SHIFT)))
		return kgc__hash_slow(object);
	return (uint32_t)(header >> KGC_HEADER_HASH_SHIFT);
}

/* Sets *@where to @mine unless it is set. Returns the winner, and frees a loser. */
static inline void *kgc__publish_once(void **where, void *mine)
{
	void *theirs = NULL;

	/* Litmus: layout_cache. */
	if (__atomic_compare_exchange_n(where, &theirs, mine, false, __ATOMIC_ACQ_REL,
					__ATOMIC_ACQUIRE))
		return mine;
	free(mine);
	return theirs;
}

/* Objects built with the first release share the cache, and expect the runs to begin here. */
KGC__FAST struct kgc_slot_run *kgc__runs_of(const struct kgc_ioc_type *layout)
{
	return (struct kgc_slot_run *)(uintptr_t)(kgc__address(layout) +
						  offsetof(struct kgc_ioc_type, fields));
}

/* Reads a layout back from the kernel into malloc'd memory, with its runs behind it. */
KGC__COLD struct kgc_ioc_type *kgc__fetch_layout(uint32_t id)
{
	struct kgc_slot_run runs[KGC_MAX_TYPE_RUNS] = KGC__ZERO;
	struct kgc_ioc_type arg = KGC__ZERO;
	struct kgc_ioc_type *layout;
	int err;

	arg.id = id;
	arg.nr_runs = KGC_MAX_TYPE_RUNS;
	arg.runs = kgc__address(runs);
	err = kgc__call(KGC_IOC_TYPE_GET, &arg, sizeof(arg));
	if (err)
		return (struct kgc_ioc_type *)kgc__fail_alloc(err);
	layout = (struct kgc_ioc_type *)malloc(sizeof(arg) + arg.nr_runs * sizeof(runs[0]));
	if (layout) {
		*layout = arg;
		memcpy(kgc__runs_of(layout), runs, arg.nr_runs * sizeof(runs[0]));
	}
	return layout;
}

KGC__COLD void *kgc__cache_layout(uint32_t id)
{
	/* Litmus: layout_cache. */
	void **layouts = (void **)__atomic_load_n(&kgc__dev.layouts, __ATOMIC_ACQUIRE);
	struct kgc__signals signals;
	void *layout = NULL;

	kgc__defer_signals(&signals);
	if (!layouts)
		layouts = (void **)kgc__publish_once(&kgc__dev.layouts,
						     calloc(KGC_HEADER_TYPE_MASK + 1,
							    sizeof(void *)));
	if (layouts)
		layout = kgc__publish_once(&layouts[id], kgc__fetch_layout(id));
	kgc__restore_signals(&signals);
	return layout;
}

/* Another shared object may have defined the type, so the kernel is the source. */
static inline const struct kgc_ioc_type *kgc__layout_of(const void *object)
{
	uint32_t id = (uint32_t)(KGC__READ(kgc__header(object)->word) >> KGC_HEADER_TYPE_SHIFT &
				 KGC_HEADER_TYPE_MASK);
	/* Litmus: layout_cache. */
	void **layouts = (void **)__atomic_load_n(&kgc__dev.layouts, __ATOMIC_ACQUIRE);
	/* Litmus: layout_cache. */
	void *layout = layouts ? __atomic_load_n(&layouts[id], __ATOMIC_ACQUIRE) : NULL;

	return (const struct kgc_ioc_type *)(layout ? layout : kgc__cache_layout(id));
}

/* A new object of @bytes with the @layout of @object, and as much of its contents as fits. */
KGC__SLOW void *kgc__reallocate(const void *object, const struct kgc_ioc_type *layout, size_t bytes)
{
	const struct kgc__shape shape = {
		kgc__runs_of(layout), layout->nr_runs, layout->fixed_bytes, layout->element_bytes,
	};
	void *copy = kgc__alloc_numbered(layout->id, layout->flags, bytes);

	if (copy)
		kgc__copy_shaped(&shape, copy, object,
				 bytes < kgc_size(object) ? bytes : kgc_size(object));
	return copy;
}

/**
 * kgc_clone() - allocate a shallow copy of an object
 * @object: The start of a heap object.
 *
 * Return: The copy, which has its own identity hash and is neither pinned nor
 * to be finalized, or NULL with errno set.
 */
static inline void *kgc_clone(const void *object)
{
	const struct kgc_ioc_type *layout = kgc__layout_of(object);

	return layout ? kgc__reallocate(object, layout, kgc_size(object)) : NULL;
}

/**
 * kgc_resize() - allocate a copy of an object, with a tail of another length
 * @object: The start of a heap object that has a tail.
 * @count: The new number of elements, or of bytes for a buffer. New ones are zeroed.
 *
 * Unlike realloc(), it leaves @object as it is for whoever still refers to it.
 *
 * Return: As for kgc_clone(). The errno is EINVAL if the type has no tail.
 */
static inline void *kgc_resize(const void *object, size_t count)
{
	const struct kgc_ioc_type *layout = kgc__layout_of(object);
	size_t bytes;

	if (!layout)
		return NULL;
	if (!layout->element_bytes)
		return kgc__fail_alloc(-EINVAL);
	if (__builtin_mul_overflow(count, (size_t)layout->element_bytes, &bytes) ||
	    __builtin_add_overflow(bytes, (size_t)layout->fixed_bytes, &bytes))
		return kgc__fail_alloc(-ENOMEM);
	return kgc__reallocate(object, layout, bytes);
}

#endif /* KGC_OBJECT_H */
