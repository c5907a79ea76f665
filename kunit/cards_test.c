// SPDX-License-Identifier: GPL-2.0
/*
 * The two card tables, and the remembered set that is read from one of them.
 */
#include "fixture.h"
#include "heap/cards.h"
#include "mark/mark.h"
#include "mark/remembered.h"

static unsigned long first_dirty_line(struct kgc_heap *heap, unsigned int table,
				      const struct kgc_region *region)
{
	return kgc_cards_find_line(&heap->space, table, region, 0, region->bytes);
}

static void the_tables_are_dirtied_and_cleaned_apart(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_OLD);

	kgc_card_dirty(&heap->space, 0, region->offset + region->bytes - 1);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 0, region),
			region->bytes - KGC_CARD_LINE_BYTES);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 1, region), region->bytes);
	kgc_card_dirty(&heap->space, 1, region->offset);
	kgc_cards_clean(&heap->space, 0, region);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 0, region), region->bytes);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 1, region), 0);
}

static void a_range_dirties_each_card_that_it_touches(struct kunit *test)
{
	struct kgc_space *space = &((struct kgc_heap *)test->priv)->space;
	unsigned long line = test_region(test, space, KGC_OLD)->offset;

	kgc_cards_dirty(space, 0, line + 2 * KGC_CARD_BYTES - 8, 16);
	kgc_cards_dirty(space, 0, line + 8 * KGC_CARD_BYTES, KGC_CARD_BYTES);
	/* The owner may write any byte. */
	*kgc_card(space, 0, line + 63 * KGC_CARD_BYTES) = 0x80;
	KUNIT_EXPECT_EQ(test, kgc_cards_read_line(space, 0, line), 0x8000000000000106);
}

static void a_large_object_has_cards_on_several_pages(struct kunit *test)
{
	size_t page_span = PAGE_SIZE * KGC_CARD_BYTES;
	struct kgc_heap *heap = test_heap(test, 2 * page_span);
	struct kgc_region *region = test_large_region(test, &heap->space, page_span + PAGE_SIZE,
						      KGC_OLD);

	kgc_card_dirty(&heap->space, 1, region->offset + region->bytes - 1);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 1, region), page_span);
	kgc_cards_clean(&heap->space, 1, region);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 1, region), region->bytes);
}

static void a_shared_page_lasts_until_its_last_region_goes(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_space *space = &heap->space;
	struct kgc_region *first = test_large_region(test, space, PAGE_SIZE, KGC_OLD);
	struct kgc_region *second = test_large_region(test, space, PAGE_SIZE, KGC_OLD);

	kgc_card_dirty(space, 0, second->offset);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 0, first), first->bytes);
	kgc_space_free(space, first);
	KUNIT_EXPECT_TRUE(test, kgc_space_shrink(space, 0));
	KUNIT_EXPECT_EQ(test, atomic_long_read(&space->metadata), 2 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, first_dirty_line(heap, 0, second), 0);
	kgc_space_free(space, second);
	KUNIT_EXPECT_TRUE(test, kgc_space_shrink(space, 0));
	KUNIT_EXPECT_EQ(test, atomic_long_read(&space->metadata), 0);
}

/* An old array with a slot to a young object on each of two cards. */
static void a_minor_marking_reads_one_table_and_dirties_the_other(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_space *space = &heap->space;
	struct kgc_marking *marking = &collector_of(heap)->marking;
	struct kgc_region *young = test_region(test, space, KGC_YOUNG);
	struct kgc_region *old = test_region(test, space, KGC_OLD);
	unsigned int write = heap->phase.card_table;

	test_put_object(old, 0, TEST_REFS_TYPE, 4 * KGC_CARD_BYTES);
	for (int i = 1; i <= 2; i++) {
		kgc_ref_t ref = kgc_ref_to(&space->layout, young->offset + i * 16,
					   heap->phase.colours);

		test_put_object(young, i * 16, TEST_BYTES_TYPE, 16);
		*kgc_region_word(old, i * KGC_CARD_BYTES) = kgc_ref_bits(ref);
	}
	kgc_card_dirty(space, !write, old->offset + KGC_CARD_BYTES);
	kgc_card_dirty(space, !write, old->offset + 3 * KGC_CARD_BYTES);
	kgc_card_dirty(space, write, old->offset + 2 * KGC_CARD_BYTES);

	marking->active[KGC_YOUNG] = true;
	kgc_remembered_begin(marking);
	KUNIT_ASSERT_TRUE(test, kgc_marking_drain(marking, NULL));
	KUNIT_EXPECT_TRUE(test, kgc_is_marked(young, young->offset + 16));
	KUNIT_EXPECT_FALSE(test, kgc_is_marked(young, young->offset + 32));
	KUNIT_EXPECT_EQ(test, kgc_cards_read_line(space, write, old->offset), BIT(1) | BIT(2));
	KUNIT_EXPECT_EQ(test, heap->stats.total.cards_scanned, 2);
	KUNIT_EXPECT_EQ(test, heap->stats.total.objects_marked_old, 0);
}

static struct kunit_case cards_cases[] = {
	KUNIT_CASE(the_tables_are_dirtied_and_cleaned_apart),
	KUNIT_CASE(a_range_dirties_each_card_that_it_touches),
	KUNIT_CASE(a_large_object_has_cards_on_several_pages),
	KUNIT_CASE(a_shared_page_lasts_until_its_last_region_goes),
	KUNIT_CASE(a_minor_marking_reads_one_table_and_dirties_the_other),
	{}
};

static struct kunit_suite cards_suite = {
	.name = "kgc_cards",
	.init = test_heap_init,
	.test_cases = cards_cases,
};

kunit_test_suite(cards_suite);
