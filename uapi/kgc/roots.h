/* SPDX-License-Identifier: MIT */
/*
 * Pointers outside slots and thread stacks: pins and roots.
 */
#ifndef KGC_ROOTS_H
#define KGC_ROOTS_H

#include "common.h"
#include "value.h"

/**
 * kgc_pin() - keep an object alive and in place
 * @object: A heap object, or an address inside one.
 *
 * Pins are counted for each address. Pin an object before its address goes to a
 * global, to malloc'd memory, to the kernel or to another thread; the last may
 * be unpinned once the receiver has called any helper.
 *
 * Return: 0, -EINVAL if the address is not in the heap, or -ENOSPC past
 * %KGC_MAX_PINS.
 */
static inline int kgc_pin(const void *object)
{
	return kgc__call_object(KGC_IOC_PIN, object);
}

/**
 * kgc_unpin() - undo one kgc_pin()
 * @object: The address that was pinned.
 *
 * Return: 0, or -ENOENT if it is not pinned.
 */
static inline int kgc_unpin(const void *object)
{
	return kgc__call_object(KGC_IOC_UNPIN, object);
}

/*
 * A root is a slot in a pinned array, so the barriers and the cards serve for it too. The word
 * before that slot links the free ones, and in one that is in use holds the variable's address.
 */
#define KGC__ROOT_BYTES		16
#define KGC__ROOTS_PER_ARRAY	255

KGC__DEFINE(kgc__roots_type, "kgc roots", 0, KGC__ROOT_BYTES, { 8, 1, KGC_SLOT_REF });
KGC__DEFINE(kgc__value_roots_type, "kgc roots", 0, KGC__ROOT_BYTES, { 8, 1, KGC_SLOT_VALUE });

KGC__FAST struct kgc_free_list *kgc__free_roots(uint32_t kind)
{
	return &kgc__common()->free_roots[kind == KGC_SLOT_VALUE];
}

KGC__COLD int kgc__add_roots(uint32_t kind)
{
	int saved = errno;
	void *array = kgc_new_flex(kind == KGC_SLOT_VALUE ? &kgc__value_roots_type :
				   &kgc__roots_type,
				   KGC__ROOTS_PER_ARRAY);
	int err = array ? kgc_pin(array) : -errno;

	if (!err)
		kgc__push_array(kgc__free_roots(kind), kgc__address(array), KGC__ROOTS_PER_ARRAY,
				KGC__ROOT_BYTES);
	errno = saved;
	return err;
}

/* Gives @root a slot, unless another thread does so first. */
KGC__SLOW int kgc__root_open(struct kgc__cell *root, uint32_t kind)
{
	uint64_t node = 0, none = 0;
	int err = kgc__attach_common();

	while (!err && !(node = kgc__pop(kgc__free_roots(kind))))
		err = kgc__add_roots(kind);
	if (err)
		return err;
	KGC__WRITE(kgc__cell_at(node)->word, kgc__address(root));
	/* Pairs with the address dependency of each use of the slot. Litmus: device_descriptor. */
	if (!__atomic_compare_exchange_n(&root->word, &none, node + 8, false, __ATOMIC_RELEASE,
					 __ATOMIC_RELAXED))
		kgc__push(kgc__free_roots(kind), node, node);
	return 0;
}

KGC__FAST struct kgc__cell *kgc__root_slot(const struct kgc__cell *root)
{
	return kgc__cell_at(KGC__READ(root->word));
}

KGC__FAST int kgc__root_set(struct kgc__cell *root, uint64_t word, uint32_t kind)
{
	int err = KGC__LIKELY(kgc__root_slot(root)) || !word ? 0 : kgc__root_open(root, kind);

	if (kgc__root_slot(root))
		kgc__store(kgc__root_slot(root), word, kind);
	return err;
}

KGC__FAST uint64_t kgc__root_get(const struct kgc__cell *root, uint32_t kind)
{
	struct kgc__cell *slot = kgc__root_slot(root);

	if (!slot)
		return 0;
	return kind == KGC_SLOT_VALUE ? kgc__load_value(slot) : kgc__address(kgc__load(slot));
}

static inline void kgc__root_clear(struct kgc__cell *root, uint32_t kind)
{
	struct kgc__cell *slot = kgc__root_slot(root);

	if (!slot)
		return;
	kgc__store(slot, 0, kind);
	KGC__WRITE(root->word, 0);
	kgc__push(kgc__free_roots(kind), kgc__address(slot - 1), kgc__address(slot - 1));
}

/**
 * KGC_ROOT() - the type of a variable outside the heap that holds null or an object
 * @T: The object's type.
 *
 * It may be a global, a thread-local or a part of malloc'd memory, and is empty when zeroed.
 * It keeps its object alive and lets it move. It may itself be moved, as by realloc(), but
 * not copied. Threads may get and set one root at the same time, as they may a slot.
 */
#define KGC_ROOT(T)		struct { KGC_REF(T) *kgc__place; }

/**
 * define KGC_VALUE_ROOT - the same for a tagged word
 */
#define KGC_VALUE_ROOT		struct kgc_value_root

struct kgc_value_root {
	KGC_VALUE *kgc__place;
};

#define KGC__ROOT_KIND(root)	((uint32_t)sizeof((root)->kgc__place->kgc__kind))

/* Does not compile for another kind. */
#define KGC__ROOT(root, kind) \
	((struct kgc__cell *)(uintptr_t)(root) + \
	 0 * sizeof(char[KGC__ROOT_KIND(root) == (kind) ? 1 : -1]))

/**
 * kgc_root_set() - write a root
 * @root: The address of a KGC_ROOT().
 * @object: NULL or the start of a heap object.
 *
 * Return: 0, or for a root that was empty -ENOMEM or -ENODEV.
 */
#define kgc_root_set(root, object) \
	kgc__root_set(KGC__ROOT(root, KGC_SLOT_REF), KGC__WORD((root)->kgc__place, object), \
		      KGC_SLOT_REF)

/**
 * kgc_root_get() - read a root
 * @root: The address of a KGC_ROOT().
 *
 * Return: As for kgc_load().
 */
#define kgc_root_get(root) \
	KGC__TYPED((root)->kgc__place, \
		   kgc__pointer(kgc__root_get(KGC__ROOT(root, KGC_SLOT_REF), KGC_SLOT_REF)))

/**
 * kgc_root_clear() - empty a root, as is needed before its memory is freed
 * @root: The address of a KGC_ROOT() or a %KGC_VALUE_ROOT that no other thread is using.
 */
#define kgc_root_clear(root) \
	kgc__root_clear((struct kgc__cell *)(uintptr_t)(root), KGC__ROOT_KIND(root))

/**
 * kgc_root_set_value() - kgc_root_set() for a tagged word
 * @root: The root.
 * @value: As for kgc_store_value().
 *
 * Return: As for kgc_root_set().
 */
KGC__FAST int kgc_root_set_value(KGC_VALUE_ROOT *root, uint64_t value)
{
	return kgc__root_set(KGC__ROOT(root, KGC_SLOT_VALUE), value, KGC_SLOT_VALUE);
}

/**
 * kgc_root_get_value() - kgc_root_get() for a tagged word
 * @root: The root.
 *
 * Return: As for kgc_load_value(), or 0 if it is empty.
 */
KGC__FAST uint64_t kgc_root_get_value(const KGC_VALUE_ROOT *root)
{
	return kgc__root_get(KGC__ROOT(root, KGC_SLOT_VALUE), KGC_SLOT_VALUE);
}

#endif /* KGC_ROOTS_H */
