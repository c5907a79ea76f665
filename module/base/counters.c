// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/log2.h>
#include <linux/minmax.h>

#include "base/counters.h"

void kgc_counters_init(struct kgc_counters *counters)
{
	spin_lock_init(&counters->lock);
}

void kgc_counters_add(struct kgc_counters *counters, __u64 *field, u64 amount)
{
	if (!amount)
		return;
	spin_lock(&counters->lock);
	*field += amount;
	spin_unlock(&counters->lock);
}

void kgc_counters_set(struct kgc_counters *counters, __u64 *field, u64 value)
{
	spin_lock(&counters->lock);
	*field = value;
	spin_unlock(&counters->lock);
}

void kgc_counters_raise(struct kgc_counters *counters, __u64 *field, u64 value)
{
	if (value <= READ_ONCE(*field))
		return;
	spin_lock(&counters->lock);
	WRITE_ONCE(*field, max(*field, value));
	spin_unlock(&counters->lock);
}

void kgc_delays_add(struct kgc_delays *delays, u64 ns)
{
	delays->count++;
	delays->total_ns += ns;
	delays->max_ns = max(delays->max_ns, ns);
	delays->buckets[min_t(int, ilog2(ns | 1), KGC_DELAY_BUCKETS - 1)]++;
}

void kgc_delays_merge(struct kgc_delays *to, const struct kgc_delays *from)
{
	int i;

	to->count += from->count;
	to->total_ns += from->total_ns;
	to->max_ns = max(to->max_ns, from->max_ns);
	for (i = 0; i < KGC_DELAY_BUCKETS; i++)
		to->buckets[i] += from->buckets[i];
}

void kgc_counters_delay(struct kgc_counters *counters, struct kgc_delays *delays, u64 ns)
{
	spin_lock(&counters->lock);
	kgc_delays_add(delays, ns);
	spin_unlock(&counters->lock);
}
