/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checks that find the owner's own mistakes. The kernel's safety needs none of them.
 */
#ifndef KGC_MARK_VERIFY_H
#define KGC_MARK_VERIFY_H

#include "base/heap.h"

/* Whether @word, which leads to @object in @region, may be in a live slot. */
bool kgc_verify_target(struct kgc_heap *heap, struct kgc_region *region, unsigned long object,
		       u64 word);

/* Fails the heap if bytes [@from, @to) of @payload have a reference outside the slots. */
void kgc_verify_data(struct kgc_heap *heap, const struct kgc_type_info *type, const u64 *payload,
		     size_t from, size_t to);

/* Before a marking scans anything. Fails the heap if an old slot lacks the card that it needs. */
void kgc_verify_cards(struct kgc_heap *heap);

/* For KGC_IOC_CHECK_STORE, while no cycle runs. Fails the heap if the store is wrong. */
void kgc_verify_store(struct kgc_heap *heap, const struct kgc_ioc_check_store *arg);

#endif /* KGC_MARK_VERIFY_H */
