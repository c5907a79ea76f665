// SPDX-License-Identifier: GPL-2.0
/*
 * kgc_walk().
 */
#include "lib/list.h"
#include "lib/test.h"

#define LENGTH	3000

static KGC_ROOT(struct node) root;

struct tally {
	size_t nodes;
	size_t others;
	size_t stop_at;
	size_t disturb_every;
};

static int tally_object(void *object, void *arg)
{
	struct tally *tally = arg;
	struct node *node = object;

	if (kgc_size(object) != sizeof(struct node)) {
		tally->others++;
		return 0;
	}
	if (tally->disturb_every && !(tally->nodes % tally->disturb_every)) {
		new_list(10, 0);
		recycle_heap();
	}
	CHECK(node_intact(node, node->id));
	node->count++;
	return ++tally->nodes == tally->stop_at ? 7 : 0;
}

static bool each_was_visited(uint64_t times)
{
	for (struct node *node = kgc_root_get(&root); node; node = kgc_load(&node->next))
		if (node->count != times)
			return false;
	return true;
}

static NOINLINE void plant(size_t length, size_t gaps)
{
	CHECK(!kgc_root_set(&root, new_list(length, gaps)));
}

TEST(visits_each_live_object_once_and_no_garbage)
{
	struct tally all = {}, typed = {};
	void *large;

	make_heap(32 * MIB);
	large = kgc_new_bytes(MIB);
	plant(LENGTH, 3);
	scrub_stack();
	ASSERT_EQ(0, kgc_walk(NULL, tally_object, &all));
	EXPECT_TRUE(each_was_visited(1));
	/* A stale word may keep a dead node or two. */
	EXPECT_LT(all.nodes, LENGTH + 20);
	EXPECT_EQ(1, all.others);

	ASSERT_EQ(0, kgc_walk(&node_type, tally_object, &typed));
	EXPECT_TRUE(each_was_visited(2));
	EXPECT_EQ(0, typed.others);
	kgc_keep_alive(large);
}

TEST(ends_when_the_callback_says_so)
{
	struct tally tally = { .stop_at = 1500 };

	make_heap(32 * MIB);
	plant(LENGTH, 0);
	EXPECT_EQ(7, kgc_walk(&node_type, tally_object, &tally));
	EXPECT_EQ(1500, tally.nodes);
}

TEST(lets_the_callback_allocate_and_collect)
{
	struct tally tally = { .disturb_every = LENGTH / 2 };

	make_heap(32 * MIB);
	plant(LENGTH, 3);
	ASSERT_EQ(0, kgc_walk(&node_type, tally_object, &tally));
	EXPECT_TRUE(each_was_visited(1));
}

/* The walk's own list has a page for this many, and holds it until the last. */
#define ON_A_PAGE	(KGC__WALK_PAGE - 1)

static int drop_object(void *object, void *count)
{
	kgc_store(&((struct node *)object)->next, NULL);
	CHECK(!kgc_root_set(&root, NULL));
	return ++*(size_t *)count < ON_A_PAGE ? 0 : surviving_bytes();
}

TEST(lets_go_of_what_it_has_visited)
{
	size_t count = 0, before;

	make_heap(32 * MIB);
	plant(ON_A_PAGE, 0);
	before = surviving_bytes();
	EXPECT_GT(before - ON_A_PAGE * NODE_BYTES / 2, kgc_walk(&node_type, drop_object, &count));
	EXPECT_EQ(ON_A_PAGE, count);
}

/* One of its allocations is due for a cycle, which cannot run. A stale address would fault. */
TEST(works_under_stress)
{
	const struct kgc_config config = { .max_bytes = 64 * MIB };
	const size_t length = 3 * KGC__WALK_PAGE - 10;
	struct tally tally = {};
	uint64_t cycles;
	char options[32];

	snprintf(options, sizeof(options), "stress=%zu", length + 4);
	ASSERT_EQ(0, setenv("KGC_OPTIONS", options, 1));
	ASSERT_EQ(0, kgc_init(&config));
	plant(length, 0);
	collect_full(1);
	cycles = heap_stats().full_cycles;
	ASSERT_EQ(0, kgc_walk(&node_type, tally_object, &tally));
	EXPECT_TRUE(each_was_visited(1));
	collect_minor(1);
	EXPECT_EQ(cycles + 1, heap_stats().full_cycles);
}

TEST(needs_a_heap)
{
	struct tally tally = {};

	EXPECT_EQ(-ENODEV, kgc_walk(NULL, tally_object, &tally));
}

TEST_HARNESS_MAIN
