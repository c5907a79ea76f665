/* SPDX-License-Identifier: MIT */
/*
 * What a heap that several processes share needs beyond the rest: a root of its own, and a way
 * for each new member to get its parent's KGC_ROOTs.
 */
#ifndef KGC_SHARE_H
#define KGC_SHARE_H

#include "object.h"
#include "roots.h"

/**
 * struct kgc_shared_root - the root that belongs to the heap, and not to a process
 * @object: An ordinary slot, which is null at first.
 */
struct kgc_shared_root {
	KGC_REF(void) object;
};

KGC__DEFINE(kgc__heap_root_type, "kgc heap root", 8, 0, { 0, 1, KGC_SLOT_REF });
KGC__DEFINE(kgc__bequest_type, "kgc roots for a child", 0, 8, { 0, 1, KGC_SLOT_REF });

KGC__COLD struct kgc_shared_root *kgc__find_heap_root(void)
{
	struct kgc_ioc_object arg = KGC__ZERO;
	int err = kgc__call(KGC_IOC_ANCHOR, &arg, sizeof(arg));

	if (!err && !arg.address) {
		KGC_HOLD void *root = kgc_new(&kgc__heap_root_type);

		arg.address = kgc__address(root);
		err = root ? kgc__call(KGC_IOC_ANCHOR, &arg, sizeof(arg)) : -errno;
	}
	if (err)
		return (struct kgc_shared_root *)kgc__fail_alloc(err);
	KGC__WRITE(kgc__common()->anchor, arg.address);
	return (struct kgc_shared_root *)kgc__pointer(arg.address);
}

/**
 * kgc_heap_root() - the one root that outlives every member of a shared heap
 *
 * It is at the same address in all of them, and never moves. Use kgc_load(), kgc_store() and
 * kgc_cas() on its slot. A heap that is not shared has one too.
 *
 * Return: The root, or NULL with errno set as by kgc_new().
 */
static inline struct kgc_shared_root *kgc_heap_root(void)
{
	uint64_t known = kgc__attach_common() ? 0 : KGC__READ(kgc__common()->anchor);

	return known ? (struct kgc_shared_root *)kgc__pointer(known) : kgc__find_heap_root();
}

KGC__COLD int kgc__bequeath_roots(void **bequest)
{
	int err = kgc__attach_common();
	uint64_t i, count = err ? 0 : KGC__READ(kgc__common()->nr_root_arrays);
	struct kgc__cell *clones;

	*bequest = NULL;
	if (!count)
		return err;
	count = count < KGC__MAX_ROOT_ARRAYS ? count : KGC__MAX_ROOT_ARRAYS;
	clones = (struct kgc__cell *)kgc_new_flex(&kgc__bequest_type, count);
	for (i = 0; clones && i < count; i++) {
		uint64_t entry = KGC__READ(kgc__root_arrays()[i]);
		void *clone = entry ? kgc_clone(kgc__pointer(entry & ~KGC__OF_VALUES)) : NULL;

		if (entry && !clone)
			return -errno;
		kgc__store(&clones[i], kgc__address(clone), KGC_SLOT_REF);
	}
	*bequest = clones;
	kgc__fork.root_arrays = kgc__root_arrays();
	return clones ? 0 : -errno;
}

/* The word before a slot that is in use is a variable's address, which is not in the heap. */
KGC__COLD void kgc__free_unused_roots(uint64_t array, uint32_t kind)
{
	uint64_t node, end = array + KGC__ROOTS_PER_ARRAY * KGC__ROOT_BYTES;

	for (node = array; node < end; node += KGC__ROOT_BYTES) {
		uint64_t word = kgc__cell_at(node)->word;

		if (!word || word - kgc__self->base < kgc__self->heap_bytes)
			kgc__push(kgc__free_roots(kind), node, node);
	}
}

KGC__COLD int kgc__inherit_roots(void *bequest)
{
	struct kgc__cell *clones = (struct kgc__cell *)bequest;
	uint64_t i, count = kgc_size(clones) / sizeof(*clones);
	uint64_t *arrays = kgc__fork.root_arrays;
	int err = 0;

	kgc__common()->root_arrays = kgc__address(arrays);
	kgc__common()->nr_root_arrays = count;
	for (i = 0; i < count && !err; i++) {
		KGC_HOLD void *clone = kgc__load(&clones[i]);
		uint64_t of_values = arrays[i] & KGC__OF_VALUES;

		arrays[i] = clone ? kgc__address(clone) | of_values : 0;
		if (!clone)
			continue;
		err = kgc__pin_roots(clone);
		/* Another thread of the parent may have listed the array, and not named it yet. */
		kgc__name_slots(kgc__address(clone), i * KGC__ROOT_ARRAY_BYTES | KGC__LISTED);
		kgc__free_unused_roots(kgc__address(clone),
				       of_values ? KGC_SLOT_VALUE : KGC_SLOT_REF);
	}
	return err;
}

#endif /* KGC_SHARE_H */
