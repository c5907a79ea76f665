// SPDX-License-Identifier: GPL-2.0
/*
 * The turns that an old marking gets between minor cycles.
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

static struct kunit_case cycle_cases[] = {
	KUNIT_CASE(old_marking_may_end_however_much_is_logged),
	{}
};

static struct kunit_suite cycle_suite = {
	.name = "kgc_cycle",
	.init = test_heap_init,
	.test_cases = cycle_cases,
};

kunit_test_suite(cycle_suite);
