// SPDX-License-Identifier: GPL-2.0
/*
 * Forwarding tables: their ranks, their entries, and which one a colour selects.
 */
#include "fixture.h"

/* Gives @region the only table of @gen. */
static int build(struct kgc_heap *heap, int gen, struct kgc_region *region)
{
	LIST_HEAD(regions);
	int err;

	kgc_tables_count(region);
	list_add(&region->link, &regions);
	err = kgc_tables_rebuild(&heap->space, &heap->tables[gen], gen, &regions, 0);
	list_del(&region->link);
	if (!err)
		kgc_tables_fill(&heap->tables[gen], &heap->space.layout, region);
	kgc_tables_open(&heap->tables[gen]);
	return err;
}

static struct kgc_table table_for(struct kunit *test, int gen, struct kgc_region *region)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_table table;

	KUNIT_ASSERT_EQ(test, build(heap, gen, region), 0);
	KUNIT_ASSERT_TRUE(test, kgc_tables_find(&heap->tables[gen], &heap->space.layout,
						region->offset, &table));
	return table;
}

static void check_ranks(struct kunit *test, struct kgc_region *region, unsigned long stride)
{
	struct kgc_table table;
	unsigned long word;

	bitmap_zero(region->valid, region->nr_starts);
	for (word = 0; word < region->nr_starts; word += stride)
		__set_bit(word, region->valid);
	table = table_for(test, KGC_YOUNG, region);
	/* The table has to outlive the region's own bitmap. */
	bitmap_zero(region->valid, region->nr_starts);
	for (word = 0; word < region->nr_starts; word++) {
		u32 *entry = kgc_table_entry(&table, word * KGC_WORD_BYTES);

		if (entry != (word % stride ? NULL : table.entries + word / stride) ||
		    (entry && !kgc_forwarding_install(entry, 1)))
			break;
	}
	KUNIT_EXPECT_EQ_MSG(test, word, region->nr_starts, "stride %lu", stride);
}

/* The largest region, when full, takes the ranks to their limit. */
static void each_object_has_an_empty_entry_of_its_own(struct kunit *test)
{
	struct kgc_heap *heap = test_heap(test, SZ_1G);
	struct kgc_region *region = test_region(test, &heap->space, KGC_YOUNG);

	test->priv = heap;
	KUNIT_ASSERT_EQ(test, region->bytes, BIT(KGC_MAX_REGION_SHIFT));
	check_ranks(test, region, 2);
	check_ranks(test, region, 3);
	check_ranks(test, region, 331);
}

static void the_first_entry_to_be_installed_stays(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_region *from = test_region(test, &heap->space, KGC_OLD);
	struct kgc_region *to = test_region(test, &heap->space, KGC_OLD);
	struct kgc_tables *tables = &heap->tables[KGC_OLD];
	unsigned long last = to->bytes - KGC_MIN_OBJECT_BYTES;
	u32 entry = 0, number, to_self;

	table_for(test, KGC_OLD, from);
	number = kgc_tables_add_destination(tables, layout, to);
	to_self = kgc_entry_make(from->number[KGC_OLD], 0);
	KUNIT_EXPECT_NE(test, to_self, 0);
	KUNIT_EXPECT_EQ(test, kgc_entry_object(tables, layout, to_self), from->offset);
	KUNIT_EXPECT_TRUE(test, kgc_forwarding_install(&entry, kgc_entry_make(number, last)));
	KUNIT_EXPECT_FALSE(test, kgc_forwarding_install(&entry, to_self));
	KUNIT_EXPECT_EQ(test, kgc_entry_object(tables, layout, kgc_forwarding_read(&entry)),
			to->offset + last);
}

static void destinations_run_out_inside_their_array(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_OLD);
	struct kgc_table table = table_for(test, KGC_OLD, region);
	struct kgc_tables *tables = &heap->tables[KGC_OLD];
	u32 *end = tables->destinations + tables->max_destinations;

	for (u32 i = tables->nr_destinations; i < tables->max_destinations + 2; i++) {
		u32 number = kgc_tables_add_destination(tables, &heap->space.layout, region);

		KUNIT_EXPECT_EQ(test, number, i < tables->max_destinations ? i : 0);
	}
	KUNIT_EXPECT_TRUE(test, (void *)end <= (void *)table.groups);
}

static int selected(struct kgc_heap *heap, unsigned long object, u64 stale)
{
	struct kgc_table table;
	const struct kgc_tables *tables = kgc_tables_select(heap->tables, &heap->space.layout,
							    object, stale, &table);

	return tables ? tables - heap->tables : -1;
}

static void the_stale_colour_selects_the_table(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *reused = test_region(test, &heap->space, KGC_YOUNG);
	struct kgc_region *other = test_region(test, &heap->space, KGC_YOUNG);
	u64 young = kgc_colours(&heap->space.layout, KGC_YOUNG) & heap->phase.colours;
	u64 old = kgc_colours(&heap->space.layout, KGC_OLD) & heap->phase.colours;

	table_for(test, KGC_OLD, reused);
	table_for(test, KGC_YOUNG, reused);
	KUNIT_EXPECT_EQ(test, selected(heap, reused->offset, 0), -1);
	KUNIT_EXPECT_EQ(test, selected(heap, reused->offset, old), KGC_OLD);
	KUNIT_EXPECT_EQ(test, selected(heap, reused->offset, young | old), KGC_YOUNG);
	KUNIT_EXPECT_EQ(test, selected(heap, other->offset, young | old), -1);
	KUNIT_EXPECT_EQ(test, selected(heap, ULONG_MAX, young | old), -1);

	table_for(test, KGC_YOUNG, other);
	KUNIT_EXPECT_EQ(test, selected(heap, reused->offset, young), -1);
	KUNIT_EXPECT_EQ(test, selected(heap, reused->offset, young | old), KGC_OLD);
}

static void more_objects_than_fit_get_no_table(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_YOUNG);

	bitmap_set(region->valid, 0, region->nr_starts / 2);
	KUNIT_EXPECT_TRUE(test, kgc_tables_count(region));
	__set_bit(region->nr_starts - 1, region->valid);
	KUNIT_EXPECT_FALSE(test, kgc_tables_count(region));
}

static void a_table_cannot_be_found_until_it_is_filled(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_YOUNG);
	LIST_HEAD(regions);

	table_for(test, KGC_YOUNG, region);
	list_add(&region->link, &regions);
	KUNIT_EXPECT_EQ(test, kgc_tables_rebuild(&heap->space, &heap->tables[KGC_YOUNG], KGC_YOUNG,
						 &regions, 0), 0);
	list_del(&region->link);
	KUNIT_EXPECT_EQ(test, selected(heap, region->offset, U64_MAX), -1);
}

static void freeing_gives_the_memory_back(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_OLD);
	long before = atomic_long_read(&heap->space.metadata);

	table_for(test, KGC_OLD, region);
	KUNIT_EXPECT_GT(test, atomic_long_read(&heap->space.metadata), before);
	kgc_tables_free(&heap->space, &heap->tables[KGC_OLD], KGC_OLD);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&heap->space.metadata), before);
	KUNIT_EXPECT_EQ(test, selected(heap, region->offset, U64_MAX), -1);
}

static struct kunit_case forwarding_cases[] = {
	KUNIT_CASE(each_object_has_an_empty_entry_of_its_own),
	KUNIT_CASE(the_first_entry_to_be_installed_stays),
	KUNIT_CASE(destinations_run_out_inside_their_array),
	KUNIT_CASE(the_stale_colour_selects_the_table),
	KUNIT_CASE(more_objects_than_fit_get_no_table),
	KUNIT_CASE(a_table_cannot_be_found_until_it_is_filled),
	KUNIT_CASE(freeing_gives_the_memory_back),
	{}
};

static struct kunit_suite forwarding_suite = {
	.name = "kgc_forwarding",
	.init = test_heap_init,
	.test_cases = forwarding_cases,
};

kunit_test_suite(forwarding_suite);
