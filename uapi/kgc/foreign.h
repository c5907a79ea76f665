/* SPDX-License-Identifier: MIT */
/*
 * For callers that are not compiled C: interpreters that reach libkgc through a foreign
 * function interface, and compilers that emit the barriers themselves.
 */
#ifndef KGC_FOREIGN_H
#define KGC_FOREIGN_H

#include "alloc.h"
#include "roots.h"
#include "slot.h"

static inline void *kgc__pinned(void *object)
{
	int err = object ? kgc_pin(object) : 0;

	return err ? kgc__fail_alloc(err) : object;
}

/**
 * kgc_new_pinned() - kgc_new_flex() and kgc_pin() in one call
 * @type: The object's layout.
 * @count: The number of elements in its tail, or 0.
 *
 * A language that keeps its integers in memory of its own, as Python does, hides a pointer
 * from the collector as soon as a call has returned it. That is too late for kgc_pin().
 *
 * Return: As for kgc_new(). The caller undoes the pin with kgc_unpin().
 */
static inline void *kgc_new_pinned(const struct kgc_type *type, size_t count)
{
	return kgc__pinned(kgc_new_flex(type, count));
}

/**
 * kgc_load_pinned() - kgc_load() and kgc_pin() in one call
 * @slot: The address of a KGC_REF().
 *
 * Return: The pinned object. Or NULL, with errno set to 0 if the slot is empty.
 */
static inline void *kgc_load_pinned(void *slot)
{
	errno = 0;
	return kgc__pinned(kgc__load((struct kgc__cell *)slot));
}

/**
 * kgc_root_clear_value() - kgc_root_clear() for a tagged word
 * @root: The root.
 *
 * The macro goes by its argument's type. libkgc's symbol of that name cannot, and
 * takes only a KGC_ROOT().
 */
static inline void kgc_root_clear_value(KGC_VALUE_ROOT *root)
{
	kgc_root_clear(root);
}

/**
 * kgc_current_block() - attach the calling thread, and return its block
 *
 * Return: The block, which stays where it is until the thread exits, or NULL with errno set.
 */
static inline struct kgc_thread_block *kgc_current_block(void)
{
	int err = kgc_attach();

	return err ? (struct kgc_thread_block *)kgc__fail_alloc(err) : kgc__self;
}

#endif /* KGC_FOREIGN_H */
