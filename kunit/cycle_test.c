// SPDX-License-Identifier: GPL-2.0
/*
 * The turns that an old marking gets between minor cycles, and what a cycle tells the policy.
 */
#include "control/cycle.h"
#include "fixture.h"

/* More than two turns of a single slice can read. */
#define LOGGED	(8 * KGC_MARK_BATCH)

static bool at_once(void *unused)
{
	return true;
}

static void old_marking_may_end_however_much_is_logged(struct kunit *test)
{
	const struct kgc_yield yield = { at_once };
	struct kgc_heap *heap = test->priv;
	struct kgc_collector *gc = collector_of(heap);
	struct kgc_region *region = test_region(test, &heap->space, KGC_OLD);
	u64 ref = kgc_ref_bits(kgc_good_ref(heap, region, region->offset));

	test_put_object(region, 0, TEST_BYTES_TYPE, KGC_MIN_OBJECT_BYTES);
	gc->marking.active[KGC_OLD] = true;
	for (int i = 0; i < LOGGED; i++)
		KUNIT_ASSERT_TRUE(test, kgc_satb_add(&gc->satb, &ref, 1));

	/* The first turn makes the object grey, and the second scans it. */
	KUNIT_EXPECT_FALSE(test, kgc_cycle_mark_old(gc, &yield));
	KUNIT_EXPECT_TRUE(test, kgc_cycle_mark_old(gc, &yield));
	KUNIT_EXPECT_GT(test, kgc_worklist_bytes(&gc->satb.due), 0);
}

static struct kgc_region *add_region(struct kunit *test, int gen, bool walkable, size_t live)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, gen);

	region->walkable = walkable;
	atomic_long_set(&region->live_bytes, live);
	return region;
}

static void the_room_around_young_survivors_counts_as_gaps(struct kunit *test)
{
	size_t bytes = add_region(test, KGC_YOUNG, false, SZ_1K)->bytes;
	struct kgc_outcome outcome = {};

	add_region(test, KGC_YOUNG, true, SZ_2K);
	add_region(test, KGC_OLD, false, SZ_4K);
	kgc_cycle_take_stock(collector_of(test->priv), &outcome);
	KUNIT_EXPECT_EQ(test, outcome.gaps, bytes - SZ_1K);
	KUNIT_EXPECT_EQ(test, outcome.holes, bytes - SZ_2K);
	KUNIT_EXPECT_EQ(test, outcome.old, bytes);
}

static struct kunit_case cycle_cases[] = {
	KUNIT_CASE(old_marking_may_end_however_much_is_logged),
	KUNIT_CASE(the_room_around_young_survivors_counts_as_gaps),
	{}
};

static struct kunit_suite cycle_suite = {
	.name = "kgc_cycle",
	.init = test_heap_init,
	.test_cases = cycle_cases,
};

kunit_test_suite(cycle_suite);
