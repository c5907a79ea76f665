// SPDX-License-Identifier: GPL-2.0
/*
 * What is held in place, what is only weakly reachable and what is large must not use up a
 * heap's pages or its addresses while little of it is live.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

/* One pin for each region's worth of garbage, and more of them than the span has regions. */
#define PINS		600
#define PINS_PER_TRIM	12

static NOINLINE void pin_among_garbage(struct node **pinned, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++) {
		pinned[i] = new_node(i);
		CHECK(!kgc_pin(pinned[i]));
		for (int piece = 0; piece < 8; piece++)
			CHECK(kgc_new_bytes(32 * KIB - 64));
	}
}

static struct node **scatter_pins(size_t count)
{
	struct node **pinned = calloc(count, sizeof(*pinned));

	for (size_t i = 0; i < count; i += PINS_PER_TRIM) {
		pin_among_garbage(pinned, i, PINS_PER_TRIM);
		CHECK(!kgc_trim());
	}
	return pinned;
}

TEST(the_space_around_pins_is_used_again)
{
	size_t count = scaled(PINS, PINS / 5);
	struct node **pinned;

	make_heap(4 * MIB);
	pinned = scatter_pins(count);
	for (size_t i = 0; i < count; i++)
		ASSERT_TRUE(node_intact(pinned[i], i));
}

#define HELD	(4 * PINS_PER_TRIM)

static bool shares_a_region(struct node **pinned, const void *object)
{
	for (size_t i = 0; i < HELD; i++)
		if (!(((uintptr_t)pinned[i] ^ (uintptr_t)object) >> own_block()->region_shift))
			return true;
	return false;
}

TEST(it_is_used_long_before_the_heap_runs_out)
{
	struct node **pinned;
	size_t count = 0;

	make_heap(64 * MIB);
	pinned = scatter_pins(HELD);
	while (!shares_a_region(pinned, kgc_new_bytes(16 * KIB))) {
		ASSERT_LT(++count, 64 * MIB / (16 * KIB));
		/* Holes are reopened only while the driver rests. */
		if (count % (2 * MIB / (16 * KIB)) == 0)
			collect_minor(1);
	}
}

/* References from old objects to those around which the heap allocates have no card. */
TEST(objects_that_were_old_survive_the_reuse_of_their_region)
{
	struct kgc_config config = { .max_bytes = 8 * MIB, .no_idle_trim = true };
	struct nodes *table;
	struct node **pinned;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "verify", 1));
	ASSERT_EQ(0, kgc_init(&config));
	table = new_nodes(HELD);
	pinned = scatter_pins(HELD);
	for (size_t i = 0; i < HELD; i++)
		kgc_store(&table->at[i], pinned[i]);
	ASSERT_EQ(0, kgc_trim());
	for (size_t i = 0; i < HELD; i++)
		ASSERT_EQ(0, kgc_unpin(pinned[i]));
	scrub_stack();
	for (int round = 0; round < 3; round++) {
		make_garbage(2 * MIB);
		collect_minor(1);
	}
	for (size_t i = 0; i < HELD; i++)
		ASSERT_TRUE(node_intact(kgc_load(&table->at[i]), i));
}

static NOINLINE void pin_every_other_page(size_t count)
{
	for (size_t i = 0; i < count; i++)
		CHECK(!kgc_pin(new_node(i)) && kgc_new_bytes(8 * KIB - 64));
}

/* The pages that a trim gives back go to other objects, so the regions cannot have them again. */
TEST(the_pages_that_a_trim_has_left_are_used_again)
{
	struct node *list = NULL, *node;
	size_t count = 0;

	make_heap(8 * MIB);
	pin_every_other_page(7 * MIB / (8 * KIB));
	ASSERT_EQ(0, kgc_trim());
	CHECK(!kgc_pin(kgc_new_bytes(4 * MIB)));
	for (; (node = kgc_new(&node_type)); count++) {
		node->id = count;
		kgc_store(&node->next, list);
		list = node;
	}
	EXPECT_GE(heap_stats().bytes_live, 8 * MIB / 100 * 85);
	for (; list; list = kgc_load(&list->next))
		ASSERT_EQ(--count, list->id);
}

#define ENTRIES		1000
#define ENTRY_BYTES	(30 * KIB)

struct cache {
	KGC_WEAK(char) at[ENTRIES];
};

static int lookups, inserted;

static void *look_up(void *arg)
{
	struct cache *cache = arg;
	uint64_t random = 1;

	for (raise_count(&lookups); !read_count(&inserted);) {
		char *entry = kgc_load_weak(&cache->at[next_random(&random) % ENTRIES]);

		CHECK(!entry || entry[ENTRY_BYTES - 1] == 'x');
	}
	return NULL;
}

TEST(a_weak_cache_that_is_being_read_gives_way)
{
	struct kgc_stats stats;
	struct cache *cache;
	pthread_t reader;

	make_heap(8 * MIB);
	cache = kgc_new_weak_refs(ENTRIES);
	ASSERT_EQ(0, kgc_pin(cache));
	reader = start_thread(look_up, cache);
	wait_for_count(&lookups, 1);
	for (size_t i = 0; i < scaled(4, 1) * ENTRIES; i++) {
		char *entry = kgc_new_bytes(ENTRY_BYTES);

		ASSERT_NE(NULL, entry);
		entry[ENTRY_BYTES - 1] = 'x';
		kgc_store_weak(&cache->at[i % ENTRIES], entry);
	}
	raise_count(&inserted);
	join_thread(reader);
	stats = heap_stats();
	EXPECT_LT(stats.handshakes, 20 * (stats.minor_cycles + stats.full_cycles));
}

TEST(survivors_of_one_size_leave_addresses_for_the_next)
{
	const size_t sizes[] = { 33 * KIB, 2 * MIB, 8 * MIB }, max_bytes = 64 * MIB;
	size_t live = 0, count = 0;
	struct nodes *table;

	if (scaled(0, 1))
		SKIP(return, "it fills 64 MiB three times");
	make_heap(max_bytes);
	table = new_nodes(2000);
	for (size_t phase = 0; phase < ARRAY_SIZE(sizes); phase++) {
		size_t first = count;

		for (; live + sizes[phase] < max_bytes / 100 * 84; live += sizes[phase]) {
			struct node *buffer = kgc_new_bytes(sizes[phase]);

			ASSERT_NE(NULL, buffer)
				TH_LOG("%zu bytes refused with %zu live", sizes[phase], live);
			kgc_store(&table->at[count++], buffer);
		}
		for (size_t i = first; i < count; i++) {
			if ((count - 1 - i) % (phase ? 4 : 8)) {
				kgc_store(&table->at[i], NULL);
				live -= sizes[phase];
			}
		}
	}
}

/* Each generation's tables must be able to name the regions that the other's copies go to. */
TEST(copies_do_not_fail_in_a_heap_that_is_mostly_free)
{
	const size_t old = 4096, young = scaled(150000, 10000);
	struct kgc_config config = {
		.max_bytes = 256 * MIB, .min_bytes = scaled(96, 8) * MIB, .no_idle_trim = true,
	};
	struct nodes *sparse, *table;

	ASSERT_EQ(0, kgc_init(&config));
	sparse = new_nodes(old);
	table = new_nodes(young);
	for (size_t i = 0; i < old; i++)
		kgc_store(&sparse->at[i], new_node(i));
	ASSERT_EQ(0, kgc_trim());
	for (size_t i = 0; i < old; i += 2)
		kgc_store(&sparse->at[i], NULL);
	for (size_t i = 0; i < young; i++) {
		kgc_store(&table->at[i], (struct node *)kgc_new_bytes(120));
		ASSERT_NE(NULL, kgc_new_bytes(120));
	}
	collect_full(1);
	EXPECT_EQ(0, heap_stats().copy_failures);
	kgc_keep_alive(sparse);
	kgc_keep_alive(table);
}

static NOINLINE void dirty_a_buffer(size_t bytes)
{
	uint64_t *buffer = kgc_new_bytes(bytes);

	CHECK(buffer);
	for (size_t i = 0; i < bytes / sizeof(*buffer); i += 61)
		CHECK(!buffer[i]);
	CHECK(!buffer[bytes / sizeof(*buffer) - 1]);
	memset(buffer, 0xdb, bytes);
}

TEST(dead_buffers_are_used_again_and_are_zeroed)
{
	struct kgc_stats stats;

	make_heap(32 * MIB);
	for (size_t i = 0; i < scaled(200, 30); i++) {
		dirty_a_buffer(400 * KIB + i % 3 * 8 * KIB);
		scrub_stack();
		if (i % 5 == 4)
			collect_minor(1);
	}
	stats = heap_stats();
	EXPECT_LT(stats.bytes_returned, stats.bytes_allocated / 4);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LT(heap_stats().bytes_committed, 1 * MIB);
}

#define CROWD	200

static pthread_barrier_t turn;

static void *allocate_a_little(void *unused)
{
	struct node *own = new_node(1);

	for (int round = 0; round < 10; round++) {
		pthread_barrier_wait(&turn);
		make_garbage(4 * KIB);
	}
	CHECK(node_intact(own, 1));
	return NULL;
}

TEST(a_crowd_of_threads_does_not_keep_the_heap_full)
{
	size_t count = scaled(CROWD, CROWD / 4);
	pthread_t threads[CROWD];

	make_heap(16 * MIB);
	pthread_barrier_init(&turn, NULL, count);
	for (size_t i = 0; i < count; i++)
		threads[i] = start_thread(allocate_a_little, NULL);
	for (size_t i = 0; i < count; i++)
		join_thread(threads[i]);
	/* They allocate half of the heap in all. */
	EXPECT_LE(cycles_done(), 8);
}

TEST_HARNESS_MAIN
