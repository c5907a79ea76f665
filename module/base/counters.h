/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A heap's counters. Hot paths count privately and add up in batches.
 */
#ifndef KGC_BASE_COUNTERS_H
#define KGC_BASE_COUNTERS_H

#include <linux/kgc.h>
#include <linux/spinlock.h>

/**
 * struct kgc_counters - the counters that are not derived when they are read
 * @lock: Guards @total.
 * @total: In the form that the owner gets.
 */
struct kgc_counters {
	spinlock_t lock;	/* see above */
	struct kgc_stats total;
};

void kgc_counters_init(struct kgc_counters *counters);
void kgc_counters_add(struct kgc_counters *counters, __u64 *field, u64 amount);
void kgc_counters_set(struct kgc_counters *counters, __u64 *field, u64 value);
void kgc_counters_raise(struct kgc_counters *counters, __u64 *field, u64 value);
void kgc_counters_delay(struct kgc_counters *counters, struct kgc_delays *delays, u64 ns);

/* For delays that are counted privately. */
void kgc_delays_add(struct kgc_delays *delays, u64 ns);
void kgc_delays_merge(struct kgc_delays *to, const struct kgc_delays *from);

/* @how is add, set, raise or delay, and @field a member of &struct kgc_stats. */
#define kgc_count(heap, how, field, value) ({ \
	struct kgc_counters *counters__ = &(heap)->stats; \
	kgc_counters_##how(counters__, &counters__->total.field, value); \
})

#endif /* KGC_BASE_COUNTERS_H */
