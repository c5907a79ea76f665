/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks that find the owner's own mistakes. The kernel's safety needs none of them.
 */
#ifndef KGC_GC_VERIFY_H
#define KGC_GC_VERIFY_H

#include "gc/heap.h"

/* Whether @word, which leads to @object in @region, may be in a live slot. */
bool kgc_verify_target(struct kgc_heap *heap, struct kgc_region *region, unsigned long object,
		       u64 word);

/* Fails the heap if bytes [@from, @to) of @payload have a reference outside the slots. */
void kgc_verify_data(struct kgc_heap *heap, const struct kgc_shape *type, const u64 *payload,
		     size_t from, size_t to);

/* For KGC_IOC_CHECK_STORE. The caller does not hold its thread's lock. */
int kgc_verify_store(struct kgc_heap *heap, const struct kgc_ioc_check_store *arg);

#endif /* KGC_GC_VERIFY_H */
