// SPDX-License-Identifier: GPL-2.0
/*
 * min_bytes: memory that a heap takes at once, keeps, and has in huge pages.
 */
#include "lib/cgroup.h"
#include "lib/list.h"
#include "lib/test.h"
#include "lib/values.h"

#define MIN_BYTES	(8 * MIB)
#define LENGTH		1000

static int init_sized(size_t min_bytes, size_t max_bytes)
{
	struct kgc_config config = {
		.max_bytes = max_bytes, .min_bytes = min_bytes, .no_idle_trim = true,
	};

	return kgc_init(&config);
}

TEST(is_committed_and_mapped_at_once)
{
	size_t before = mapped_bytes("Rss:");

	ASSERT_EQ(0, init_sized(MIN_BYTES + MIB, 64 * MIB));
	EXPECT_EQ(MIN_BYTES, heap_stats().bytes_committed);
	EXPECT_GE(mapped_bytes("Rss:"), before + MIN_BYTES);
}

static int use_anonymous_memory(void *unused)
{
	return !occupy(4 * MIN_BYTES);
}

TEST(lies_in_huge_pages)
{
	struct child child;

	SKIP_IF_NATIVE("say in whether the host gives huge pages");
	if (!is_guest())
		SKIP(return, "only a fresh guest is sure to have free huge pages");
	/* What such pages held last must not matter. */
	run_child(&child, use_anonymous_memory, NULL);
	ASSERT_EQ(0, init_sized(MIN_BYTES, 64 * MIB));
	EXPECT_EQ(MIN_BYTES, mapped_bytes("FilePmdMapped:"));
}

TEST(stays_while_the_rest_comes_and_goes)
{
	struct values *values;

	ASSERT_EQ(0, init_sized(MIN_BYTES / 2, 64 * MIB));
	values = fill_heap(MIN_BYTES);
	/* Without the minimum, a trim would cut its region down to this page. */
	ASSERT_EQ(0, kgc_pin(kgc_load(&values->at[0])));
	ASSERT_GT(heap_stats().bytes_committed, MIN_BYTES);
	thin_values(values, 16);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_GE(heap_stats().bytes_committed, MIN_BYTES / 2);
	/* The minimum heap was full when the copies were made, so they may all be outside it. */
	EXPECT_LE(heap_stats().bytes_committed, MIN_BYTES / 2 + tight_size(values));
	EXPECT_GT(check_values(values), MIN_BYTES / 32);
}

TEST(is_used_before_a_cycle_starts)
{
	ASSERT_EQ(0, init_sized(48 * MIB, 256 * MIB));
	make_garbage(16 * MIB);
	collect_minor(1);
	EXPECT_EQ(1, cycles_done());
	EXPECT_EQ(48 * MIB, heap_stats().bytes_committed);
}

TEST(leaves_room_for_large_objects_within_the_maximum)
{
	struct node *list;
	char *large;

	ASSERT_EQ(0, init_sized(MIN_BYTES, MIN_BYTES));
	list = new_list(LENGTH, 2);
	large = kgc_new_bytes(MIN_BYTES / 2);
	ASSERT_NE(NULL, large);
	memset(large, 1, MIN_BYTES / 2);
	EXPECT_EQ(NULL, kgc_new_bytes(MIN_BYTES / 2));
	make_garbage(MIN_BYTES);
	EXPECT_TRUE(list_intact(list, LENGTH));
	EXPECT_EQ(1, large[MIN_BYTES / 2 - 1]);
}

/* No region can be emptied, and old ones take no new objects. */
TEST(does_not_let_pins_fill_the_heap)
{
	struct values *values;

	ASSERT_EQ(0, init_sized(MIN_BYTES, MIN_BYTES));
	values = fill_heap(MIN_BYTES / 4 * 3);
	promote_all();
	for (size_t i = 0; i < values->count; i++)
		if (i % 128)
			kgc_store(&values->at[i], NULL);
		else
			ASSERT_EQ(0, kgc_pin(kgc_load(&values->at[i])));
	EXPECT_GT(check_values(fill_heap(MIN_BYTES / 4 * 3)), MIN_BYTES / 2);

	for (size_t i = 0; i < values->count; i += 128)
		ASSERT_EQ(0, kgc_unpin(kgc_load(&values->at[i])));
	scrub_stack();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_GT(check_values(values), 0);
	EXPECT_GE(heap_stats().bytes_committed, MIN_BYTES);
}

TEST(gives_way_to_stress)
{
	ASSERT_EQ(0, setenv("KGC_OPTIONS", "stress", 1));
	ASSERT_EQ(0, init_sized(MIN_BYTES, 64 * MIB));
	EXPECT_EQ(0, heap_stats().bytes_committed);
}

static int ask_for_too_much(void *unused)
{
	CHECK(init_sized(2 * MIN_BYTES, MIN_BYTES) == -EINVAL);
	CHECK(init_sized(SIZE_MAX, 0) == -EINVAL);
	/* No guest has this much. */
	CHECK(!is_guest() || init_sized(KGC_MAX_HEAP_BYTES, 0) == -ENOMEM);
	return init_sized(MIN_BYTES, 0);
}

TEST(too_much_is_refused_with_a_reason)
{
	struct child child;

	run_child(&child, ask_for_too_much, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "min_bytes must not be above max_bytes"));
	EXPECT_TRUE(!is_guest() || child_said(&child, "lower min_bytes"));
}

TEST_HARNESS_MAIN
