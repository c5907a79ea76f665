/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Pins: roots that the owner names one by one.
 *
 * A thread may read a pinned pointer from a global, with no barrier, after its
 * stack was scanned. So a pin whose count has dropped to zero still holds until
 * the next cycle begins, which scans that stack again.
 */
#ifndef KGC_GC_PINS_H
#define KGC_GC_PINS_H

#include <linux/mutex.h>
#include <linux/xarray.h>

struct kgc_heap;
struct kgc_root_visitor;

/**
 * struct kgc_pins - a heap's pins
 * @lock: Serialises changes.
 * @counts: By the word of the heap that holds the byte before the address.
 * @count: How many of them are not zero.
 * @lapsed: Whether any may be zero.
 */
struct kgc_pins {
	struct mutex lock;	/* see above */
	struct xarray counts;
	unsigned long count;
	bool lapsed;
};

void kgc_pins_init(struct kgc_pins *pins);
void kgc_pins_destroy(struct kgc_pins *pins);

int kgc_pins_add(struct kgc_heap *heap, u64 address);
int kgc_pins_drop(struct kgc_heap *heap, u64 address);

/* Lets the unpins so far take effect. */
void kgc_pins_sweep(struct kgc_heap *heap);

void kgc_pins_visit(struct kgc_heap *heap, const struct kgc_root_visitor *visitor);

#endif /* KGC_GC_PINS_H */
