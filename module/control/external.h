/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Memory that objects own outside the heap. The program gives it back only after a cycle has
 * found them dead, so growth is measured from the lowest point since that cycle. Like the policy,
 * this deals in numbers only.
 */
#ifndef KGC_MODULE_CONTROL_EXTERNAL_H
#define KGC_MODULE_CONTROL_EXTERNAL_H

#include <linux/spinlock.h>

/**
 * struct kgc_external - what the program has reported
 * @lock: Guards changes of the rest.
 * @bytes: The sum.
 * @recent: The lowest that it has been since a cycle last began.
 * @settled: The same since a full cycle last ended.
 */
struct kgc_external {
	spinlock_t lock;	/* see above */
	long bytes;
	long recent;
	long settled;
};

void kgc_external_init(struct kgc_external *external);
void kgc_external_add(struct kgc_external *external, long bytes);
void kgc_external_begin_cycle(struct kgc_external *external);
void kgc_external_end_full_cycle(struct kgc_external *external);

/* Whether so much has outlasted minor cycles that the next should be a full one. */
bool kgc_external_wants_full(const struct kgc_external *external);

static inline long kgc_external_growth(const struct kgc_external *external)
{
	return READ_ONCE(external->bytes) - READ_ONCE(external->recent);
}

#endif /* KGC_MODULE_CONTROL_EXTERNAL_H */
