/* SPDX-License-Identifier: MIT */
/*
 * Watching objects die: weak slots and ephemerons.
 */
#ifndef KGC_WEAK_H
#define KGC_WEAK_H

#include "value.h"

/* Inside a barrier. Returns false if the thread has to end it and start over. */
KGC__FAST bool kgc__read_weak(struct kgc_thread_block *self, struct kgc__cell *slot,
			      uint64_t *word)
{
	uint64_t alive;

	if (!kgc__read_healed(self, slot, false, true, word))
		return false;
	if (!(*word & self->log_mask) || !(self->flags & KGC_THREAD_ASK_WEAK))
		return true;
	/* The kernel clears dead slots before it stops calling their targets dead. */
	if (!kgc__ask(self, KGC_IOC_ASK_WEAK, *word, &alive) || KGC__READ(slot->word) != *word)
		return false;
	if (!alive)
		*word = 0;
	return true;
}

KGC__SLOW void *kgc__load_weak_slow(struct kgc__cell *slot)
{
	for (;;) {
		struct kgc_thread_block *self = kgc__begin_synced();
		bool has_room = kgc__log_has_room(self);
		uint64_t word;

		if (has_room && kgc__read_weak(self, slot, &word)) {
			void *object = kgc__pointer(word & ~kgc__all_colours(self));

			kgc__log(self, word, false);
			kgc__end(self);
			return object;
		}
		kgc__end(self);
		if (!has_room)
			kgc__sync(KGC_SYNC_LOG);
	}
}

/* Like kgc__load(), it reads the limit last. */
KGC__FAST void *kgc__load_weak(struct kgc__cell *slot)
{
	struct kgc_thread_block *self = kgc__self;
	uint64_t word = KGC__READ(slot->word);
	void *object = kgc__pointer(word & self->load_mask);

	/* Model: snapshot. */
	KGC__BARRIER();
	if (KGC__UNLIKELY((word & self->log_mask) ||
			  kgc__address(object) >= KGC__READ(self->load_limit)))
		return kgc__load_weak_slow(slot);
	return object;
}

/**
 * kgc_load_weak() - read a weak slot
 * @slot: The address of a KGC_WEAK().
 *
 * Return: NULL if the object has died, or else a pointer as good as any other.
 */
#define kgc_load_weak(slot)	KGC__TYPED(slot, kgc__load_weak(KGC__CELL(slot, KGC_SLOT_WEAK)))

/**
 * kgc_weak_is_null() - test a weak slot without saving its object from a marking
 * @slot: The address of a KGC_WEAK().
 *
 * Return: Whether it is empty. If not, the object may still die before a load.
 */
#define kgc_weak_is_null(slot)	(!KGC__READ((KGC__CELL(slot, KGC_SLOT_WEAK))->word))

/**
 * kgc_store_weak() - write a weak slot
 * @slot: The address of a KGC_WEAK() in a heap object.
 * @object: NULL or the start of a heap object.
 */
#define kgc_store_weak(slot, object) \
	kgc__store(KGC__CELL(slot, KGC_SLOT_WEAK), KGC__WORD(slot, object), KGC_SLOT_WEAK)

KGC__DEFINE(kgc__weak_refs_type, "weak refs", 0, 8, { 0, 1, KGC_SLOT_WEAK });

/**
 * kgc_new_weak_refs() - allocate an array of KGC_WEAK() slots
 * @count: Their number.
 *
 * Return: As for kgc_new().
 */
KGC__FAST void *kgc_new_weak_refs(size_t count)
{
	return kgc_new_flex(&kgc__weak_refs_type, count);
}

/*
 * Ephemerons. Both kinds are a weak key and then the slot that depends on it.
 * The key is written first and never again, and the dependent slot is touched
 * only while the thread holds the key.
 */
struct kgc_ephemeron;
struct kgc_value_ephemeron;

KGC__DEFINE(kgc__ephemeron_type, "ephemeron", 16, 0,
	    { 0, 1, KGC_SLOT_WEAK }, { 8, 1, KGC_SLOT_DEPENDENT_REF });
KGC__DEFINE(kgc__value_ephemeron_type, "value ephemeron", 16, 0,
	    { 0, 1, KGC_SLOT_WEAK }, { 8, 1, KGC_SLOT_DEPENDENT_VALUE });

static inline uint64_t kgc__load_dependent(struct kgc__cell *slot, uint32_t kind)
{
	void *key = kgc__load_weak(slot - 1);
	uint64_t word = 0;

	if (key && kgc__kind_is_tagged(kind))
		word = kgc__load_value(slot);
	else if (key)
		word = kgc__address(kgc__load(slot));
	kgc_keep_alive(key);
	return word;
}

static inline void kgc__store_dependent(struct kgc__cell *slot, uint64_t word, uint32_t kind)
{
	void *key = kgc__load_weak(slot - 1);

	if (key)
		kgc__store(slot, word, kind);
	kgc_keep_alive(key);
}

static inline void *kgc__new_ephemeron(const struct kgc_type *type, const void *key, uint64_t word)
{
	struct kgc__cell *pair = (struct kgc__cell *)kgc_new(type);

	if (pair && key) {
		kgc__store(pair, kgc__address(key), KGC_SLOT_WEAK);
		kgc__store(pair + 1, word, type->runs[1].kind);
	}
	kgc_keep_alive(key);
	return pair;
}

/**
 * kgc_new_ephemeron() - allocate a pair that keeps a value only while a key lives
 * @key: A heap object. The ephemeron does not keep it alive, even through @value.
 * @value: NULL or a heap object.
 *
 * Return: As for kgc_new().
 */
static inline struct kgc_ephemeron *kgc_new_ephemeron(const void *key, const void *value)
{
	return (struct kgc_ephemeron *)kgc__new_ephemeron(&kgc__ephemeron_type, key,
							  kgc__address(value));
}

/**
 * kgc_ephemeron_key() - read an ephemeron's key
 * @pair: The ephemeron.
 *
 * Return: The key, or NULL once it has died.
 */
static inline void *kgc_ephemeron_key(struct kgc_ephemeron *pair)
{
	return kgc__load_weak((struct kgc__cell *)pair);
}

/**
 * kgc_ephemeron_get() - read an ephemeron's value
 * @pair: The ephemeron.
 *
 * Return: The value, or NULL once the key has died.
 */
static inline void *kgc_ephemeron_get(struct kgc_ephemeron *pair)
{
	return kgc__pointer(kgc__load_dependent((struct kgc__cell *)pair + 1,
						KGC_SLOT_DEPENDENT_REF));
}

/**
 * kgc_ephemeron_set() - replace an ephemeron's value, unless its key has died
 * @pair: The ephemeron.
 * @value: NULL or a heap object.
 */
static inline void kgc_ephemeron_set(struct kgc_ephemeron *pair, const void *value)
{
	kgc__store_dependent((struct kgc__cell *)pair + 1, kgc__address(value),
			     KGC_SLOT_DEPENDENT_REF);
}

/**
 * kgc_new_value_ephemeron() - kgc_new_ephemeron() for a tagged value
 * @key: A heap object.
 * @value: A word as for kgc_store_value().
 *
 * Return: As for kgc_new().
 */
static inline struct kgc_value_ephemeron *kgc_new_value_ephemeron(const void *key, uint64_t value)
{
	return (struct kgc_value_ephemeron *)kgc__new_ephemeron(&kgc__value_ephemeron_type, key,
								value);
}

/**
 * kgc_value_ephemeron_key() - kgc_ephemeron_key() for a tagged value
 * @pair: The ephemeron.
 *
 * Return: The key, or NULL once it has died.
 */
static inline void *kgc_value_ephemeron_key(struct kgc_value_ephemeron *pair)
{
	return kgc__load_weak((struct kgc__cell *)pair);
}

/**
 * kgc_value_ephemeron_get() - kgc_ephemeron_get() for a tagged value
 * @pair: The ephemeron.
 *
 * Return: The value, or 0 once the key has died.
 */
static inline uint64_t kgc_value_ephemeron_get(struct kgc_value_ephemeron *pair)
{
	return kgc__load_dependent((struct kgc__cell *)pair + 1, KGC_SLOT_DEPENDENT_VALUE);
}

/**
 * kgc_value_ephemeron_set() - kgc_ephemeron_set() for a tagged value
 * @pair: The ephemeron.
 * @value: A word as for kgc_store_value().
 */
static inline void kgc_value_ephemeron_set(struct kgc_value_ephemeron *pair, uint64_t value)
{
	kgc__store_dependent((struct kgc__cell *)pair + 1, value, KGC_SLOT_DEPENDENT_VALUE);
}

#endif /* KGC_WEAK_H */
