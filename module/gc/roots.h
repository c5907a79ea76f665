/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Conservative roots. An answer only notes the words that point into the heap;
 * the director finds their objects afterwards, when every buffer can be walked.
 *
 * A word counts for the object that holds the byte before it, which covers its
 * start, its inside and one past its end. Tags are ignored. conservative.h has the
 * addresses that are recovered from two words.
 */
#ifndef KGC_GC_ROOTS_H
#define KGC_GC_ROOTS_H

#include <linux/types.h>

struct kgc_heap;
struct kgc_region;
struct kgc_snapshot;
struct kgc_thread;

/* How much is asked of an address that was recovered from a sum, if it leads to an array. */
enum kgc_trust {
	KGC_TRUST_LIKELY,	/* to keep it alive */
	KGC_TRUST_CHEAP,	/* the same, when an accident would cost an allocation its memory */
	KGC_TRUST_ALL,		/* to hold it in place */
};

/**
 * struct kgc_root_visitor - what to do with roots
 * @wants: Whether those in @region matter.
 * @visit: Called for the valid object at @at, perhaps more than once.
 * @trust: Which recovered addresses count.
 * @for_pins: If given, kgc_roots_drain() visits the pins with this one instead.
 */
struct kgc_root_visitor {
	bool (*wants)(struct kgc_heap *heap, const struct kgc_region *region);
	void (*visit)(struct kgc_heap *heap, struct kgc_region *region, unsigned long at);
	enum kgc_trust trust;
	const struct kgc_root_visitor *for_pins;
};

/* Each returns 0, or an error as kgc_owner_scan() does. */
int kgc_roots_scan_range(struct kgc_heap *heap, u64 start, u64 end);
int kgc_roots_scan_current(struct kgc_heap *heap, struct kgc_thread *thread);
int kgc_roots_scan_snapshot(struct kgc_heap *heap, struct kgc_thread *thread,
			    const struct kgc_snapshot *snapshot);

/* Visits the object that holds the byte at any @offset, if there is one. */
void kgc_roots_visit(struct kgc_heap *heap, const struct kgc_root_visitor *visitor,
		     unsigned long offset);

/* Visits and forgets the roots that have been noted, and then visits the pins. */
void kgc_roots_drain(struct kgc_heap *heap, const struct kgc_root_visitor *visitor);

#endif /* KGC_GC_ROOTS_H */
