/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Pins: roots that the owner names one by one.
 *
 * A thread may read a pinned pointer from a global, with no barrier, after its
 * stack was scanned. So a pin whose count has dropped to zero still holds until
 * the next cycle begins, which scans that stack again.
 */
#ifndef KGC_MUTATOR_PINS_H
#define KGC_MUTATOR_PINS_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include "base/heap.h"

/**
 * struct kgc_pins - a member's pins
 * @heap: The heap.
 * @total: The sum of @count over all members, which is what has a limit.
 * @lock: Serialises changes.
 * @counts: By the word of the heap that holds the byte before the address. Each has
 *	a count, and a low bit that keeps it from the members that this one forks.
 * @count: How many of them are not zero.
 * @lapsed: Whether any may be zero.
 */
struct kgc_pins {
	struct kgc_heap *heap;
	atomic_long_t *total;
	struct mutex lock;	/* see above */
	struct xarray counts;
	unsigned long count;
	bool lapsed;
};

void kgc_pins_init(struct kgc_pins *pins, struct kgc_heap *heap, atomic_long_t *total);
void kgc_pins_destroy(struct kgc_pins *pins);

int kgc_pins_add(struct kgc_pins *pins, kgc_addr_t address, bool is_own);
int kgc_pins_drop(struct kgc_pins *pins, kgc_addr_t address);

/* Nothing else changes @to, which is empty. Fails with -ENOMEM. */
int kgc_pins_copy(struct kgc_pins *to, struct kgc_pins *from, bool own_too);

/* Lets the unpins so far take effect. Returns whether there were any. */
bool kgc_pins_sweep(struct kgc_pins *pins);

/* Finds the first pin from *@offset on, and sets that to the byte before its address. */
bool kgc_pins_find(struct kgc_pins *pins, unsigned long *offset);

#endif /* KGC_MUTATOR_PINS_H */
