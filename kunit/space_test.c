// SPDX-License-Identifier: GPL-2.0
/*
 * The budget of a heap's memory, its pool, and looking regions up.
 */
#include "fixture.h"
#include "os/pages.h"
#include "relocate/select.h"

static int space_init(struct kunit *test)
{
	test->priv = &test_heap(test, KGC_MIN_HEAP_BYTES)->space;
	return 0;
}

static void taking_stops_at_either_limit(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	size_t bytes = space->layout.region_bytes;

	KUNIT_EXPECT_NULL(test, kgc_space_take(space, bytes - 1));
	KUNIT_EXPECT_NULL(test, kgc_space_take_large(space, space->max_bytes + 1, SIZE_MAX));
	KUNIT_EXPECT_EQ(test, kgc_space_used(space), 0);
	test_large_region(test, space, space->max_bytes - bytes, KGC_OLD);
	KUNIT_EXPECT_NOT_NULL(test, kgc_space_take(space, SIZE_MAX));
	KUNIT_EXPECT_NULL(test, kgc_space_take(space, SIZE_MAX));
	KUNIT_EXPECT_EQ(test, kgc_space_used(space), space->max_bytes);
}

static void the_last_page_makes_a_trimmed_region(struct kunit *test)
{
	for (size_t min_bytes = 0; min_bytes <= KGC_HUGE_BYTES; min_bytes += KGC_HUGE_BYTES) {
		struct kgc_heap *heap = test_heap(test, KGC_MIN_HEAP_BYTES);
		struct kgc_space *space = &heap->space;
		struct kgc_region *region;

		KUNIT_ASSERT_EQ(test, kgc_space_commit_min(space, heap->owner, min_bytes), 0);
		KUNIT_EXPECT_NULL(test, kgc_space_take_rest(space, PAGE_SIZE));
		test_large_region(test, space, space->max_bytes - PAGE_SIZE, KGC_OLD);
		KUNIT_EXPECT_NULL(test, kgc_space_take_rest(space, 2 * PAGE_SIZE));
		region = kgc_space_take_rest(space, PAGE_SIZE);
		KUNIT_ASSERT_NOT_NULL(test, region);
		KUNIT_EXPECT_EQ(test, region->committed, PAGE_SIZE);
		KUNIT_EXPECT_EQ(test, kgc_space_used(space), space->max_bytes);
		kgc_space_free(space, region);
		KUNIT_EXPECT_EQ(test, kgc_space_committed(space),
				space->max_bytes - PAGE_SIZE + min_bytes);
	}
}

static void a_freed_region_is_pooled_and_comes_back_reset(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	struct kgc_region *region = test_region(test, space, KGC_YOUNG);

	test_put_object(region, 64, TEST_BYTES_TYPE, 32);
	region->age = 3;
	region->walkable = true;
	kgc_space_free(space, region);
	KUNIT_EXPECT_EQ(test, kgc_space_used(space), 0);
	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), region->bytes);
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, region->offset));

	KUNIT_ASSERT_PTR_EQ(test, kgc_space_take(space, SIZE_MAX), region);
	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), 0);
	KUNIT_EXPECT_TRUE(test, bitmap_empty(region->valid, region->nr_starts));
	KUNIT_EXPECT_FALSE(test, region->age || region->walkable);
}

static void the_pool_grows_and_shrinks_to_a_limit(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	size_t bytes = space->layout.region_bytes;

	for (int i = 0; i < 5; i++)
		KUNIT_EXPECT_EQ(test, kgc_space_grow(space, 3 * bytes), i < 3);
	KUNIT_EXPECT_GT(test, atomic_long_read(&space->metadata), 0);
	for (int i = 0; i < 5; i++)
		KUNIT_EXPECT_EQ(test, kgc_space_shrink(space, bytes), i < 2);
	KUNIT_EXPECT_TRUE(test, kgc_space_shrink(space, 0));
	KUNIT_EXPECT_EQ(test, kgc_space_committed(space), 0);
	KUNIT_EXPECT_EQ(test, space->returned, 3 * bytes);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&space->metadata), 0);
}

static void a_large_object_costs_its_pages_and_owns_its_tails(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	size_t bytes = 2 * space->layout.region_bytes + PAGE_SIZE;
	struct kgc_region *region = test_large_region(test, space, bytes - 100, KGC_YOUNG);

	KUNIT_EXPECT_EQ(test, kgc_space_used(space), bytes);
	KUNIT_EXPECT_NULL(test, memchr_inv(region->view, 0, bytes));
	KUNIT_EXPECT_PTR_EQ(test, kgc_space_holder(space, region->offset + bytes - 1), region);
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, region->offset + bytes));
	KUNIT_EXPECT_GE(test, test_region(test, space, KGC_OLD)->offset, region->offset + bytes);

	kgc_space_free(space, region);
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, region->offset + bytes - 1));
	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), bytes);
	KUNIT_EXPECT_TRUE(test, kgc_space_shrink(space, 0));
	KUNIT_EXPECT_EQ(test, kgc_space_committed(space), space->layout.region_bytes);
}

static void the_pool_gives_way_to_a_large_object(struct kunit *test)
{
	struct kgc_space *space = test->priv;

	KUNIT_ASSERT_TRUE(test, kgc_space_grow(space, SIZE_MAX));
	test_large_region(test, space, space->max_bytes - PAGE_SIZE, KGC_YOUNG);
	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), 0);
}

static void only_published_regions_are_seen(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	struct kgc_region *unpublished = kgc_space_take(space, SIZE_MAX), *region;
	unsigned long index, count = 0;

	KUNIT_ASSERT_NOT_NULL(test, unpublished);
	test_large_region(test, space, 2 * space->layout.region_bytes, KGC_OLD);
	test_region(test, space, KGC_YOUNG);
	kgc_for_each_region(space, region, index)
		count++;
	KUNIT_EXPECT_EQ(test, count, 2);
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, unpublished->offset));
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, space->layout.heap_bytes - 1));
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, space->layout.heap_bytes));
	KUNIT_EXPECT_NULL(test, kgc_space_holder(space, ULONG_MAX));
}

static void without_reuse_addresses_rest(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	struct kgc_region *first;

	space->no_reuse = true;
	first = test_region(test, space, KGC_YOUNG);
	kgc_space_free(space, first);
	KUNIT_EXPECT_EQ(test, kgc_space_committed(space), 0);
	KUNIT_EXPECT_PTR_NE(test, test_region(test, space, KGC_YOUNG), first);
}

/* A store that runs out of memory half way leaves such nodes. A leak or a warning would follow. */
static void an_index_with_empty_nodes_is_freed(struct kunit *test)
{
	struct kgc_space *space = test->priv;
	XA_STATE(xas, &space->memory->pages, space->layout.heap_bytes / PAGE_SIZE / 2);

	do {
		xas_lock(&xas);
		xas_create_range(&xas);
		xas_unlock(&xas);
	} while (xas_nomem(&xas, GFP_KERNEL));
	KUNIT_EXPECT_FALSE(test, xa_empty(&space->memory->pages));
}

/* Fills the small pages that come first, and returns a region in the first huge one. */
static struct kgc_region *first_huge_region(struct kunit *test, struct kgc_space **space)
{
	struct kgc_heap *heap = test_heap(test, SZ_32M);
	struct kgc_region *region;

	*space = &heap->space;
	if (!heap->grows_huge)
		kunit_skip(test, "this kernel has no huge pages");
	heap->space.huge_limit = SIZE_MAX;
	do
		region = test_region(test, *space, KGC_OLD);
	while (!region->huge);
	return region;
}

static void a_huge_page_goes_back_when_all_of_it_is_free(struct kunit *test)
{
	struct kgc_space *space;
	struct kgc_region *region = first_huge_region(test, &space);
	size_t committed = kgc_space_committed(space);

	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), KGC_HUGE_BYTES - region->bytes);
	KUNIT_EXPECT_FALSE(test, kgc_space_shrink(space, 0));
	kgc_space_free(space, region);
	/* Taking a part of it and freeing that again leaves it whole. */
	region = test_region(test, space, KGC_OLD);
	KUNIT_EXPECT_FALSE(test, kgc_space_shrink(space, 0));
	kgc_space_free(space, region);
	KUNIT_EXPECT_TRUE(test, kgc_space_shrink(space, 0));
	KUNIT_EXPECT_EQ(test, kgc_space_committed(space), committed - KGC_HUGE_BYTES);
}

static void a_huge_page_avoids_addresses_that_had_small_ones(struct kunit *test)
{
	struct kgc_space *space;
	struct kgc_region *region = first_huge_region(test, &space);
	struct kgc_region *large = test_large_region(test, space, 2 * KGC_HUGE_BYTES, KGC_OLD);
	unsigned long end = large->offset + large->bytes;

	kgc_space_free(space, large);
	KUNIT_ASSERT_TRUE(test, kgc_space_shrink(space, 0));
	while (kgc_space_pooled(space))
		test_region(test, space, KGC_OLD);
	region = test_region(test, space, KGC_OLD);
	KUNIT_EXPECT_TRUE(test, region->huge);
	KUNIT_EXPECT_GE(test, region->offset, end);
}

static void split_all(struct kgc_space *space)
{
	struct kgc_split_pass pass = {};

	while (kgc_space_split_next(space, &pass, 0))
		cond_resched();
}

static void a_huge_page_is_split_unless_threads_allocate_in_it(struct kunit *test)
{
	struct kgc_space *space;
	struct kgc_region *region = first_huge_region(test, &space);
	size_t rest = space->max_bytes - kgc_space_used(space);

	*kgc_region_word(region, region->bytes - KGC_WORD_BYTES) = 42;
	region->walkable = true;
	split_all(space);
	KUNIT_EXPECT_TRUE(test, region->huge);
	KUNIT_EXPECT_NULL(test, kgc_space_take_large(space, rest, SIZE_MAX));

	region->walkable = false;
	split_all(space);
	KUNIT_EXPECT_FALSE(test, region->huge);
	KUNIT_EXPECT_EQ(test, kgc_space_pooled(space), 0);
	KUNIT_EXPECT_EQ(test, *kgc_region_word(region, region->bytes - KGC_WORD_BYTES), 42);
	KUNIT_EXPECT_NOT_NULL(test, kgc_space_take_large(space, rest, SIZE_MAX));
}

static void a_trim_that_must_wait_for_them_still_owes_the_reserve(struct kunit *test)
{
	struct kgc_space *space;
	struct kgc_region *region = first_huge_region(test, &space);
	struct kgc_collector *gc = collector_of(container_of(space, struct kgc_heap, space));
	struct kgc_region *other;
	unsigned long index;

	while (kgc_space_used(space) < space->max_bytes)
		test_region(test, space, KGC_OLD);
	kgc_for_each_region(space, other, index)
		other->walkable = other != region;
	atomic_long_set(&region->live_bytes, test_put_object(region, 0, TEST_BYTES_TYPE, 32));
	gc->holes.owe_reserve = true;
	kgc_trim_regions(&gc->relocation);
	KUNIT_EXPECT_TRUE(test, gc->holes.owe_reserve);
}

static struct kunit_case space_cases[] = {
	KUNIT_CASE(taking_stops_at_either_limit),
	KUNIT_CASE(the_last_page_makes_a_trimmed_region),
	KUNIT_CASE(a_freed_region_is_pooled_and_comes_back_reset),
	KUNIT_CASE(the_pool_grows_and_shrinks_to_a_limit),
	KUNIT_CASE(a_large_object_costs_its_pages_and_owns_its_tails),
	KUNIT_CASE(the_pool_gives_way_to_a_large_object),
	KUNIT_CASE(only_published_regions_are_seen),
	KUNIT_CASE(without_reuse_addresses_rest),
	KUNIT_CASE(an_index_with_empty_nodes_is_freed),
	KUNIT_CASE(a_huge_page_goes_back_when_all_of_it_is_free),
	KUNIT_CASE(a_huge_page_avoids_addresses_that_had_small_ones),
	KUNIT_CASE(a_huge_page_is_split_unless_threads_allocate_in_it),
	KUNIT_CASE(a_trim_that_must_wait_for_them_still_owes_the_reserve),
	{}
};

static struct kunit_suite space_suite = {
	.name = "kgc_space",
	.init = space_init,
	.test_cases = space_cases,
};

kunit_test_suite(space_suite);
