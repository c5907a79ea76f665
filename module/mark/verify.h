/* SPDX-License-Identifier: GPL-2.0 OR MIT */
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

/* The offset of an old slot with a young colour and no dirty card, and where it is in @type. */
struct kgc_suspect {
	unsigned long slot;
	size_t at;
	const struct kgc_type_info *type;
};

/* Before a marking scans anything. A store that is under way may yet dirty the card. */
bool kgc_verify_find_suspect(struct kgc_heap *heap, struct kgc_suspect *suspect);

/* After a further handshake. Fails the heap if the card is still clean. */
void kgc_verify_suspect(struct kgc_heap *heap, const struct kgc_suspect *suspect);

/* For KGC_IOC_CHECK_STORE, while no cycle runs. Fails the heap if the store is wrong. */
void kgc_verify_store(struct kgc_heap *heap, const struct kgc_ioc_check_store *arg);

#endif /* KGC_MARK_VERIFY_H */
