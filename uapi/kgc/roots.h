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
 * The word after it is the slot's name, which is what the variable holds.
 *
 * A name is the slot's address, except in a shared heap. There a child has clones of its parent's
 * arrays, so a name is the array's place in the member's list of them, and an offset.
 */
#define KGC__ROOT_BYTES		24
#define KGC__ROOTS_PER_ARRAY	170
#define KGC__ROOT_ARRAY_BYTES	4096
#define KGC__MAX_ROOT_ARRAYS	(1UL << 18)

/* In a name that is no address, and in the list's entry for an array of tagged slots. */
#define KGC__LISTED		1UL
#define KGC__OF_VALUES		1UL

KGC__DEFINE(kgc__roots_type, "kgc roots", 0, KGC__ROOT_BYTES, { 8, 1, KGC_SLOT_REF });
KGC__DEFINE(kgc__value_roots_type, "kgc roots", 0, KGC__ROOT_BYTES, { 8, 1, KGC_SLOT_VALUE });

KGC__FAST struct kgc_free_list *kgc__free_roots(uint32_t kind)
{
	return &kgc__common()->free_roots[kind == KGC_SLOT_VALUE];
}

KGC__FAST uint64_t *kgc__root_arrays(void)
{
	return (uint64_t *)kgc__pointer(KGC__READ(kgc__common()->root_arrays));
}

/* The list is private memory, of which only the part in use is ever touched. */
KGC__COLD int kgc__make_root_list(void)
{
	size_t bytes = KGC__MAX_ROOT_ARRAYS * sizeof(uint64_t);
	void *list = mmap(NULL, bytes, PROT_READ | PROT_WRITE, KGC__MAP_SPARSE, -1, 0);
	__u64 none = 0;

	if (list == MAP_FAILED)
		return -ENOMEM;
	if (!__atomic_compare_exchange_n(&kgc__common()->root_arrays, &none, kgc__address(list),
					 false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		munmap(list, bytes);
	return 0;
}

/* Sets *@name to what stands for the start of @array. */
KGC__COLD int kgc__name_roots(uint64_t array, uint32_t kind, uint64_t *name)
{
	uint64_t place;

	*name = array;
	if (!(KGC__READ(kgc__self->flags) & KGC_THREAD_MEMBER))
		return 0;
	if (!kgc__root_arrays() && kgc__make_root_list())
		return -ENOMEM;
	place = __atomic_fetch_add(&kgc__common()->nr_root_arrays, 1, __ATOMIC_RELAXED);
	if (place >= KGC__MAX_ROOT_ARRAYS)
		return -ENOSPC;
	KGC__WRITE(kgc__root_arrays()[place], array | (kind == KGC_SLOT_VALUE) * KGC__OF_VALUES);
	*name = place * KGC__ROOT_ARRAY_BYTES | KGC__LISTED;
	return 0;
}

KGC__COLD void kgc__name_slots(uint64_t array, uint64_t name)
{
	uint64_t at;

	for (at = 0; at < KGC__ROOTS_PER_ARRAY * KGC__ROOT_BYTES; at += KGC__ROOT_BYTES)
		kgc__cell_at(array + at)[2].word = name + at + 8;
}

KGC__COLD int kgc__pin_roots(void *array)
{
	struct kgc_ioc_object arg = { 0, KGC_PIN_OWN, kgc__address(array) };

	return kgc__call(KGC_IOC_PIN, &arg, sizeof(arg));
}

KGC__COLD int kgc__add_roots(uint32_t kind)
{
	const struct kgc_type *type =
		kind == KGC_SLOT_VALUE ? &kgc__value_roots_type : &kgc__roots_type;
	int saved = errno;
	void *array = kgc_new_flex(type, KGC__ROOTS_PER_ARRAY);
	int err = array ? kgc__pin_roots(array) : -errno;
	uint64_t name = 0;

	err = err ? err : kgc__name_roots(kgc__address(array), kind, &name);
	if (!err) {
		kgc__name_slots(kgc__address(array), name);
		kgc__push_array(kgc__free_roots(kind), kgc__address(array), KGC__ROOTS_PER_ARRAY,
				KGC__ROOT_BYTES);
	}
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
	if (!__atomic_compare_exchange_n(&root->word, &none, kgc__cell_at(node)[2].word, false,
					 __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		kgc__push(kgc__free_roots(kind), node, node);
	return 0;
}

KGC__SLOW struct kgc__cell *kgc__listed_slot(uint64_t name)
{
	uint64_t entry;

	if (kgc__self == &kgc__unattached)
		kgc__sync(0);
	entry = KGC__READ(kgc__root_arrays()[name / KGC__ROOT_ARRAY_BYTES]);
	return kgc__cell_at((entry & ~KGC__OF_VALUES) + name % KGC__ROOT_ARRAY_BYTES - KGC__LISTED);
}

KGC__FAST struct kgc__cell *kgc__root_slot(const struct kgc__cell *root)
{
	uint64_t name = KGC__READ(root->word);

	return KGC__UNLIKELY(name & KGC__LISTED) ? kgc__listed_slot(name) : kgc__cell_at(name);
}

KGC__FAST int kgc__root_set(struct kgc__cell *root, uint64_t word, uint32_t kind)
{
	int err = KGC__LIKELY(KGC__READ(root->word)) || !word ? 0 : kgc__root_open(root, kind);
	struct kgc__cell *slot = kgc__root_slot(root);

	if (slot)
		kgc__store(slot, word, kind);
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
