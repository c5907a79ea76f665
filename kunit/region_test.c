// SPDX-License-Identifier: GPL-2.0
/*
 * Finding, walking and trimming the objects of a region, whose headers may lie.
 */
#include "fixture.h"

#define TYPE	TEST_BYTES_TYPE

static struct kgc_space *space_of(const struct kunit *test)
{
	return &((struct kgc_heap *)test->priv)->space;
}

static struct kgc_region *young_region(struct kunit *test, bool walkable)
{
	struct kgc_region *region = test_region(test, space_of(test), KGC_YOUNG);

	region->walkable = walkable;
	return region;
}

/* As a thread leaves it: only the first object has a bit. Returns where it ends. */
static unsigned long put_buffer(struct kgc_region *region, unsigned long at, int count,
				size_t bytes)
{
	at = test_put_object(region, at, TYPE, bytes);
	while (--count)
		at = test_put_header(region, at, TYPE, bytes);
	return at;
}

static unsigned long count_objects(const struct kgc_region *region)
{
	unsigned long at, count = 0;
	size_t bytes;

	kgc_for_each_object(region, at, bytes)
		count++;
	return count;
}

static void find_covers_an_object_and_no_more(struct kunit *test)
{
	struct kgc_region *region = young_region(test, false);

	test_put_object(region, 64, TYPE, 32);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 63), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 64), 64);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 95), 64);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 96), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, region->bytes), KGC_NO_OBJECT);
}

static void dead_objects_are_not_seen(struct kunit *test)
{
	struct kgc_region *region = young_region(test, false);

	put_buffer(region, 0, 3, 32);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 40), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, count_objects(region), 1);
}

static void buffers_are_walked_up_to_a_zero_header(struct kunit *test)
{
	struct kgc_region *region = young_region(test, true);
	unsigned long end = put_buffer(region, 0, 200, 24);

	test_put_header(region, end + 8, TYPE, 16);
	put_buffer(region, SZ_8K, 5, 48);
	KUNIT_EXPECT_EQ(test, count_objects(region), 205);
	/* From the far end, so that all but the first use the hints that it leaves. */
	for (unsigned long at = end; at--;)
		KUNIT_ASSERT_EQ(test, kgc_region_find(region, at), rounddown(at, 24));
	KUNIT_EXPECT_GT(test, bitmap_weight(region->valid, region->nr_starts), 2);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, end + 16), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, SZ_8K + 100), SZ_8K + 96);
	KUNIT_EXPECT_EQ(test, count_objects(region), 205);
}

static void no_header_leads_out_of_the_region(struct kunit *test)
{
	struct kgc_region *region = young_region(test, true);
	unsigned long start = region->bytes - 80;

	put_buffer(region, start, 3, 32);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, start + 63), start + 32);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, start + 64), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, count_objects(region), 2);
	*kgc_region_word(region, start) = U64_MAX;
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, start), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, count_objects(region), 0);
}

static void a_large_object_is_found_from_its_tail(struct kunit *test)
{
	struct kgc_region *region = test_large_region(test, space_of(test), SZ_1M, KGC_OLD);

	test_put_object(region, 0, TYPE, SZ_1M - 8);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, SZ_1M - 9), 0);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, SZ_1M - 8), KGC_NO_OBJECT);
	KUNIT_EXPECT_EQ(test, count_objects(region), 1);
	test_put_header(region, 0, TYPE, SZ_1M + 8);
	KUNIT_EXPECT_EQ(test, count_objects(region), 0);
}

static void marked_objects_become_the_valid_ones(struct kunit *test)
{
	struct kgc_region *region = young_region(test, true);

	put_buffer(region, 0, 4, 32);
	__set_bit(64 / KGC_WORD_BYTES, region->marks);
	atomic_long_set(&region->marked_bytes, 32);
	kgc_region_end_marking(region);
	KUNIT_EXPECT_EQ(test, count_objects(region), 1);
	KUNIT_EXPECT_EQ(test, kgc_region_find(region, 70), 64);
	KUNIT_EXPECT_TRUE(test, bitmap_empty(region->marks, region->nr_starts));
	KUNIT_EXPECT_EQ(test, atomic_long_read(&region->live_bytes), 32);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&region->marked_bytes), 0);
}

static void trimming_keeps_only_pages_with_objects(struct kunit *test)
{
	struct kgc_region *region = young_region(test, false);
	struct kgc_space *space = space_of(test);

	memset(region->view, 0x5a, region->bytes);
	test_put_object(region, 2 * PAGE_SIZE - 16, TYPE, 32);
	test_put_object(region, region->bytes - 16, TYPE, 16);
	kgc_space_trim(space, region);
	KUNIT_EXPECT_EQ(test, region->committed, 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, kgc_space_used(space), 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, space->returned, region->bytes - 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, count_objects(region), 2);
	KUNIT_EXPECT_NULL(test, memchr_inv(region->view + 2 * PAGE_SIZE, 0x5a, PAGE_SIZE));
	/* A forged reference can make the kernel read a hole. */
	KUNIT_EXPECT_NULL(test, memchr_inv(region->view, 0, PAGE_SIZE));

	kgc_space_free(space, region);
	KUNIT_EXPECT_EQ(test, kgc_space_committed(space), 0);
}

static struct kunit_case region_cases[] = {
	KUNIT_CASE(find_covers_an_object_and_no_more),
	KUNIT_CASE(dead_objects_are_not_seen),
	KUNIT_CASE(buffers_are_walked_up_to_a_zero_header),
	KUNIT_CASE(no_header_leads_out_of_the_region),
	KUNIT_CASE(a_large_object_is_found_from_its_tail),
	KUNIT_CASE(marked_objects_become_the_valid_ones),
	KUNIT_CASE(trimming_keeps_only_pages_with_objects),
	{}
};

static struct kunit_suite region_suite = {
	.name = "kgc_region",
	.init = test_heap_init,
	.test_cases = region_cases,
};

kunit_test_suite(region_suite);
