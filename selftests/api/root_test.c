// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_ROOT: variables outside the heap that keep an object, and let it move.
 */
#include "lib/test.h"
#include "lib/watch.h"

static KGC_ROOT(struct node) global;

TEST(a_zeroed_root_is_empty_even_without_a_heap)
{
	EXPECT_EQ(NULL, kgc_root_get(&global));
	EXPECT_EQ(0, kgc_root_set(&global, NULL));
	kgc_root_clear(&global);
}

static NOINLINE void fill(typeof(global) *roots, struct watch *watch)
{
	struct nodes *nodes = watch_new_nodes(watch);

	for (size_t i = 0; i < WATCHED; i++)
		CHECK(!kgc_root_set(&roots[i], kgc_load(&nodes->at[i])));
	drop_nodes(nodes);
}

TEST(roots_keep_their_objects_and_follow_them)
{
	typeof(global) *roots = calloc(WATCHED, sizeof(*roots));
	struct watch *watch;
	size_t moved = 0;

	make_heap(16 * MIB);
	watch = new_watch();
	fill(roots, watch);
	roots = realloc(roots, 1 * MIB);
	scrub_stack();
	recycle_heap();
	for (size_t i = 0; i < WATCHED; i++) {
		ASSERT_TRUE(node_intact(kgc_root_get(&roots[i]), i));
		moved += node_moved(kgc_root_get(&roots[i]));
		kgc_root_clear(&roots[i]);
		ASSERT_EQ(NULL, kgc_root_get(&roots[i]));
	}
	EXPECT_GE(moved, WATCHED - STRAYS);
	surviving_bytes();
	EXPECT_LE(count_watched(watch), STRAYS);
}

static NOINLINE void set_tagged(KGC_VALUE_ROOT *root)
{
	CHECK(!kgc_root_set_value(root, (uintptr_t)new_node(7) | 2));
}

TEST(tagged_roots_keep_tags_and_immediates)
{
	static KGC_VALUE_ROOT object, number;

	ASSERT_EQ(0, kgc_init(&(struct kgc_config){ .tagging = KGC_LOW_TAGS(0x55) }));
	set_tagged(&object);
	ASSERT_EQ(0, kgc_root_set_value(&number, 12345));
	scrub_stack();
	recycle_heap();
	EXPECT_TRUE(node_intact((struct node *)(kgc_root_get_value(&object) - 2), 7));
	EXPECT_EQ(12345, kgc_root_get_value(&number));
	kgc_root_clear(&object);
	EXPECT_EQ(0, kgc_root_get_value(&object));
}

#define THREADS	4
#define AT_ONCE	20

/* Two roots that got the same slot would show each other's node. */
static void *set_and_clear(void *number)
{
	struct node *own = new_node((size_t)number);
	typeof(global) roots[AT_ONCE] = {};

	for (size_t round = 0; round < scaled(5000, 500); round++) {
		for (int i = 0; i < AT_ONCE; i++)
			CHECK(!kgc_root_set(&roots[i], own));
		CHECK(!kgc_root_set(&global, own) && kgc_root_get(&global)->id < THREADS);
		for (int i = 0; i < AT_ONCE; i++) {
			CHECK(kgc_root_get(&roots[i]) == own);
			kgc_root_clear(&roots[i]);
		}
	}
	return NULL;
}

TEST(threads_share_few_slots_and_make_few_system_calls)
{
	pthread_t threads[THREADS];

	make_heap(16 * MIB);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(set_and_clear, (void *)i);
	for (size_t i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	EXPECT_LE(heap_stats().pins, THREADS);
	EXPECT_LT(heap_stats().ioctls, 1000);
}

TEST_HARNESS_MAIN
