// SPDX-License-Identifier: GPL-2.0
/*
 * kgc with its default settings, and its counters over the timed section.
 */
#include "heap.h"

static struct kgc_stats before;
static double worst_metadata_share;
static uint64_t most_committed;

void heap_create(size_t limit)
{
	struct kgc_config config = { .max_bytes = limit };

	bench_check(!kgc_init(&config), "run this under tools/kgc-native or tools/kgc-vm");
}

void heap_enter_thread(void)
{
	bench_check(!kgc_attach(), "cannot attach");
}

void heap_share(void *object)
{
	bench_check(!kgc_pin(object), "cannot pin");
}

struct kgc_stats heap_stats(void)
{
	struct kgc_stats stats;

	bench_check(!kgc_stats(&stats), "cannot read the statistics");
	return stats;
}

void heap_start_counting(void)
{
	before = heap_stats();
	worst_metadata_share = 0;
	most_committed = 0;
}

void heap_sample(void)
{
	struct kgc_stats now = heap_stats();
	double share = (double)now.bytes_metadata / now.bytes_committed;

	if (share > worst_metadata_share)
		worst_metadata_share = share;
	if (now.bytes_committed > most_committed)
		most_committed = now.bytes_committed;
}

/* The maximum includes set-up, so the histogram is used to bound it. */
static void report_delays(const char *kind, const struct kgc_delays *then,
			  const struct kgc_delays *now)
{
	uint64_t max_ns = 0;
	char name[32];

	for (int i = 0; i < KGC_DELAY_BUCKETS; i++)
		if (now->buckets[i] != then->buckets[i])
			max_ns = 2ULL << i;
	if (now->max_ns > then->max_ns || now->max_ns < max_ns)
		max_ns = now->max_ns;

	snprintf(name, sizeof(name), "%s_count", kind);
	bench_report(name, now->count - then->count);
	snprintf(name, sizeof(name), "%s_total_ms", kind);
	bench_report(name, (now->total_ns - then->total_ns) / 1e6);
	snprintf(name, sizeof(name), "%s_max_ms", kind);
	bench_report(name, max_ns / 1e6);
}

static void report_change(const char *name, const struct kgc_stats *now, size_t offset)
{
	const __u64 *first = (const void *)&before + offset, *last = (const void *)now + offset;

	bench_report(name, *last - *first);
}

#define REPORT_CHANGE(field)	report_change(#field, &now, offsetof(struct kgc_stats, field))

void heap_report_counters(void)
{
	struct kgc_stats now = heap_stats();

	heap_sample();
	REPORT_CHANGE(minor_cycles);
	REPORT_CHANGE(full_cycles);
	REPORT_CHANGE(overlapped_cycles);
	REPORT_CHANGE(minor_ns);
	REPORT_CHANGE(full_ns);
	REPORT_CHANGE(mark_ns);
	REPORT_CHANGE(relocate_ns);
	REPORT_CHANGE(bytes_allocated);
	REPORT_CHANGE(bytes_returned);
	REPORT_CHANGE(bytes_copied);
	REPORT_CHANGE(objects_self_forwarded);
	REPORT_CHANGE(copy_failures);
	REPORT_CHANGE(objects_marked_young);
	REPORT_CHANGE(objects_marked_old);
	REPORT_CHANGE(cards_scanned);
	REPORT_CHANGE(heals_inline);
	REPORT_CHANGE(heals_ioctl);
	REPORT_CHANGE(ioctls);
	REPORT_CHANGE(handshakes);
	REPORT_CHANGE(handshake_ns);
	REPORT_CHANGE(answers_by_kernel);
	bench_report("handshake_max_ns", now.handshake_max_ns);
	bench_report("bytes_live", now.bytes_live);
	bench_report("bytes_old", now.bytes_old);
	bench_report("bytes_committed", now.bytes_committed);
	bench_report("bytes_metadata", now.bytes_metadata);
	bench_report("workers", now.workers);
	bench_report("most_committed", most_committed);
	bench_report("metadata_share", worst_metadata_share);
	report_delays("answer", &before.answer_delays, &now.answer_delays);
	report_delays("heal", &before.heal_delays, &now.heal_delays);
	report_delays("refill", &before.refill_delays, &now.refill_delays);
	report_delays("pacing", &before.pacing_delays, &now.pacing_delays);
	report_delays("stall", &before.stall_delays, &now.stall_delays);
}
