// SPDX-License-Identifier: GPL-2.0
#include <linux/log2.h>

#include "gc/heap.h"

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
	spin_lock(&counters->lock);
	*field = max(*field, value);
	spin_unlock(&counters->lock);
}

void kgc_counters_delay(struct kgc_counters *counters, struct kgc_delays *delays, u64 ns)
{
	spin_lock(&counters->lock);
	delays->count++;
	delays->total_ns += ns;
	delays->max_ns = max(delays->max_ns, ns);
	delays->buckets[min_t(int, ilog2(ns | 1), KGC_DELAY_BUCKETS - 1)]++;
	spin_unlock(&counters->lock);
}

void kgc_stats_read(struct kgc_heap *heap, struct kgc_stats *stats)
{
	struct kgc_space *space = &heap->space;

	spin_lock(&heap->stats.lock);
	*stats = heap->stats.total;
	spin_unlock(&heap->stats.lock);

	spin_lock(&space->lock);
	stats->bytes_committed = kgc_space_committed(space);
	stats->bytes_returned = space->returned;
	spin_unlock(&space->lock);

	stats->size = sizeof(*stats);
	stats->max_bytes = space->max_bytes;
	stats->soft_limit = READ_ONCE(heap->director.soft_limit);
	stats->bytes_metadata = atomic_long_read(&space->metadata);
	stats->workers = READ_ONCE(heap->crew.nr_runners);
	stats->pins = READ_ONCE(heap->pins.count);
	stats->stalled_threads = atomic_read(&heap->pacer.stalled);
	kgc_threads_add_stats(heap, stats);
}
