// SPDX-License-Identifier: GPL-2.0
/*
 * The statistics, and the policy as they show it: when cycles start, how large
 * the heap grows, and who is made to wait.
 */
#include "lib/list.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define LENGTH	5000

TEST(cycles_are_counted_by_kind)
{
	struct kgc_stats stats;

	make_heap(64 * MIB);
	stats = heap_stats();
	EXPECT_EQ(64 * MIB, stats.max_bytes);
	EXPECT_EQ(0, stats.minor_cycles + stats.full_cycles + stats.bytes_allocated);
	collect_minor(3);
	collect_full(2);
	stats = heap_stats();
	EXPECT_EQ(3, stats.minor_cycles);
	EXPECT_EQ(2, stats.full_cycles);
	EXPECT_GT(stats.minor_ns, 0);
	EXPECT_GT(stats.full_ns, 0);
	EXPECT_LE(stats.mark_ns + stats.relocate_ns, stats.minor_ns + stats.full_ns);
	EXPECT_GE(stats.handshakes, 5 * 5);
	EXPECT_GE(stats.handshake_ns, stats.handshake_max_ns);
	EXPECT_LE(stats.handshake_ns, stats.handshakes * stats.handshake_max_ns);
	EXPECT_GE(stats.ioctls, 5);
	EXPECT_GE(stats.workers, 1);
}

TEST(bytes_are_counted_with_their_headers)
{
	struct kgc_stats stats;
	struct node *list;

	make_heap(64 * MIB);
	list = new_list(LENGTH, 3);
	scrub_stack();
	collect_full(1);
	stats = heap_stats();
	EXPECT_EQ(4 * LENGTH * NODE_BYTES, stats.bytes_allocated);
	EXPECT_GE(stats.bytes_live, LENGTH * NODE_BYTES);
	EXPECT_LE(stats.bytes_live, (LENGTH + 50) * NODE_BYTES);
	EXPECT_GE(stats.bytes_committed, stats.bytes_live);
	EXPECT_GT(stats.bytes_metadata, 0);
	EXPECT_GE(stats.objects_copied, list_moved(list));
	EXPECT_LE(stats.objects_copied, LENGTH + 50);
	EXPECT_EQ(stats.objects_copied * NODE_BYTES, stats.bytes_copied);
}

TEST(heap_is_sized_to_the_live_data_and_not_to_the_limit)
{
	size_t largest = 0;
	struct node *list;

	make_heap(1024 * MIB);
	list = new_list(LENGTH, 0);
	for (size_t i = 0; i < scaled(256, 160); i++) {
		size_t committed = heap_stats().bytes_committed;

		largest = committed > largest ? committed : largest;
		make_garbage(MIB);
	}
	EXPECT_LE(largest, 128 * MIB);
	EXPECT_GT(heap_stats().minor_cycles, heap_stats().full_cycles);
	EXPECT_TRUE(list_intact(list, LENGTH));
}

TEST(cycle_starts_before_memory_runs_out)
{
	const size_t max_bytes = 16 * MIB;

	make_heap(max_bytes);
	for (size_t done = 0; done < max_bytes * 9 / 10; done += MIB / 8)
		make_garbage(MIB / 8);
	EXPECT_EQ(0, heap_stats().stall_delays.count);
	while (!cycles_done())
		usleep(1000);
	EXPECT_GT(heap_stats().minor_cycles, 0);
}

static bool adds_up(const char *kind, const struct kgc_delays *delays)
{
	uint64_t count = 0, at_least = 0, below = 0;
	int last = 0;

	for (int i = 0; i < KGC_DELAY_BUCKETS; i++) {
		count += delays->buckets[i];
		at_least += i ? delays->buckets[i] << i : 0;
		below += delays->buckets[i] << (i + 1);
		last = delays->buckets[i] ? i : last;
	}
	if (count && count == delays->count && delays->total_ns >= delays->max_ns &&
	    delays->total_ns >= at_least &&
	    (last == KGC_DELAY_BUCKETS - 1 ||
	     (delays->total_ns < below && (delays->max_ns | 1) >> last == 1)))
		return true;
	fprintf(stderr, "# %s: %llu delays, %lu in buckets up to %d, total %llu, longest %llu\n",
		kind, delays->count, count, last, delays->total_ns, delays->max_ns);
	return false;
}

static void *outrun_the_collector(void *unused)
{
	make_garbage(2 * heap_stats().max_bytes);
	return NULL;
}

/* The gauge is read after the counters, so they need a second reading to be as new. */
static struct kgc_stats stats_once_stalled(uint64_t threads)
{
	while (heap_stats().stalled_threads < threads)
		usleep(1000);
	return heap_stats();
}

/* The cycle is held up, so nothing is freed and no stall can end. */
TEST(thread_is_paced_before_it_stalls)
{
	const size_t max_bytes = 8 * MIB;
	struct stepper stepper;
	struct kgc_stats stats;
	pthread_t first, second;

	make_heap(max_bytes);
	stepper_start(&stepper, true);
	make_garbage(max_bytes / 2);
	stats = heap_stats();
	EXPECT_EQ(0, stats.pacing_delays.count);
	EXPECT_EQ(0, stats.stalled_threads);

	first = start_thread(outrun_the_collector, NULL);
	stats = stats_once_stalled(1);
	EXPECT_EQ(1, stats.stalled_threads);
	EXPECT_GE(stats.bytes_allocated, max_bytes * 8 / 10);
	/* Buffers that did not shrink would make it four steps. */
	EXPECT_GE(stats.pacing_delays.count, 32);

	second = start_thread(outrun_the_collector, NULL);
	stats = stats_once_stalled(2);
	EXPECT_EQ(2, stats.stalled_threads);
	EXPECT_EQ(0, stats.stall_delays.count);

	stepper_finish(&stepper);
	join_thread(first);
	join_thread(second);
	stats = heap_stats();
	EXPECT_EQ(0, stats.stalled_threads);
	EXPECT_GE(stats.stall_delays.count, 2);
}

TEST(each_histogram_of_delays_adds_up)
{
	struct stepper stepper;
	struct kgc_stats stats;
	struct node *list;

	make_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	stepper_start(&stepper, false);
	do {
		ASSERT_TRUE(list_intact(list, LENGTH));
	} while (stepper_next(&stepper));
	stepper_finish(&stepper);
	for (struct node *node; (node = kgc_new(&node_type)); list = node)
		kgc_store(&node->next, list);

	stats = heap_stats();
	EXPECT_TRUE(adds_up("answer", &stats.answer_delays));
	EXPECT_TRUE(adds_up("heal", &stats.heal_delays));
	EXPECT_TRUE(adds_up("refill", &stats.refill_delays));
	EXPECT_TRUE(adds_up("pacing", &stats.pacing_delays));
	EXPECT_TRUE(adds_up("stall", &stats.stall_delays));
	EXPECT_GE(stats.heal_delays.count, stats.heals_ioctl);
}

TEST_HARNESS_MAIN
