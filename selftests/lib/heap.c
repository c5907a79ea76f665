// SPDX-License-Identifier: GPL-2.0
/*
 * Setting up a heap and driving its collector.
 */
#include "support.h"

#define GARBAGE_BYTES	248
#define SCRUB_BYTES	(32 * KIB)

void make_heap(size_t max_bytes)
{
	struct kgc_config config = { .max_bytes = max_bytes, .no_idle_trim = true };

	CHECK(!kgc_init(&config));
}

void make_idling_heap(size_t max_bytes)
{
	struct kgc_config config = { .max_bytes = max_bytes };

	CHECK(!kgc_init(&config));
}

struct kgc_stats heap_stats(void)
{
	struct kgc_stats stats;

	CHECK(!kgc_stats(&stats));
	return stats;
}

void collect_full(int times)
{
	while (times--)
		CHECK(!kgc_collect());
}

void collect_minor(int times)
{
	while (times--)
		CHECK(!kgc_collect_minor());
}

uint64_t cycles_done(void)
{
	struct kgc_stats stats = heap_stats();

	return stats.minor_cycles + stats.full_cycles;
}

void make_garbage(size_t bytes)
{
	for (size_t done = 0; done < bytes; done += KGC_HEADER_BYTES + GARBAGE_BYTES) {
		void *object = kgc_new_bytes(GARBAGE_BYTES);

		CHECK(object);
		memset(object, 0xdb, GARBAGE_BYTES);
	}
}

#if __has_attribute(zero_call_used_regs)
__attribute__((zero_call_used_regs("all")))
#endif
NOINLINE void scrub_stack(void)
{
	char frames[SCRUB_BYTES];

	explicit_bzero(frames, sizeof(frames));
}

/* Apart, because until it is filled the large struct holds whatever was there. */
NOINLINE size_t bytes_live(void)
{
	return heap_stats().bytes_live;
}

size_t surviving_bytes(void)
{
	scrub_stack();
	collect_minor(1);
	collect_full(1);
	return bytes_live();
}

static void *run_cycles(void *arg)
{
	struct collector *collector = arg;
	int minors = collector->minors_per_full;

	while (!read_count(&collector->stop)) {
		if (collector->cycles % (minors + 1) < minors)
			collect_minor(1);
		else
			collect_full(1);
		raise_count(&collector->cycles);
	}
	return NULL;
}

void collector_start(struct collector *collector, int minors_per_full)
{
	*collector = (struct collector){ .minors_per_full = minors_per_full };
	collector->thread = start_thread(run_cycles, collector);
}

int collector_stop(struct collector *collector)
{
	raise_count(&collector->stop);
	join_thread(collector->thread);
	return collector->cycles;
}

NOINLINE void make_old_garbage(size_t bytes)
{
	void *object = kgc_new_bytes(bytes);

	CHECK(object);
	collect_minor(2);
	kgc_keep_alive(object);
}
