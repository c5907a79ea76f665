// SPDX-License-Identifier: GPL-2.0
/*
 * Objects that are aligned or never move, and copying and resizing in bulk.
 */
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/watch.h"

struct number {
	long double value;
	KGC_REF(struct node) node;
};

KGC_DEFINE_TYPE(number_type, struct number, node);
KGC_DEFINE_TYPE_WITH(immobile_node_type, KGC_TYPE_IMMOBILE, struct node, next, other);

static size_t size_for(size_t i)
{
	static const size_t rare[] = {
		KGC_INLINE_BYTES, KGC_INLINE_BYTES + 8, 40 * KIB, 256 * KIB
	};

	return i % 25 ? i % 50 : rare[i / 25 % ARRAY_SIZE(rare)];
}

static NOINLINE void fill_aligned(struct nodes *table)
{
	for (size_t i = 0; i < WATCHED; i++) {
		void *object = i % 7 ? kgc_new_aligned_bytes(size_for(i)) : kgc_new(&number_type);

		CHECK(object && (uintptr_t)object % 16 == 0);
		if (i % 7)
			memset(object, i, size_for(i));
		kgc_store(&table->at[i], i % 3 ? object : kgc_clone(object));
		/* This one survives too, so that copies meet both parities. */
		kgc_store(&table->at[WATCHED + i], new_node(i));
		make_garbage(KIB);
	}
}

FIXTURE(aligned) {
};

FIXTURE_VARIANT(aligned) {
	const char *options;
};

FIXTURE_VARIANT_ADD(aligned, plain) { "verify" };
FIXTURE_VARIANT_ADD(aligned, under_stress) { "verify,stress=500" };

FIXTURE_SETUP(aligned)
{
	CHECK(!setenv("KGC_OPTIONS", variant->options, 1));
	make_heap(64 * MIB);
}

FIXTURE_TEARDOWN(aligned)
{
}

TEST_F(aligned, objects_of_every_size_stay_aligned_as_they_move)
{
	struct nodes *table = new_nodes(2 * WATCHED);

	fill_aligned(table);
	for (int round = 0; round < 3; round++) {
		scrub_stack();
		ASSERT_EQ(0, round ? kgc_trim() : kgc_collect_minor());
		for (size_t i = 0; i < WATCHED; i++) {
			unsigned char *object = (void *)kgc_load(&table->at[i]);

			ASSERT_EQ(0, (uintptr_t)object % 16);
			ASSERT_TRUE(node_intact(kgc_load(&table->at[WATCHED + i]), i));
			if (i % 7 && size_for(i))
				ASSERT_EQ(i, object[size_for(i) - 1]);
		}
	}
	EXPECT_GE(heap_stats().objects_copied, WATCHED);
}

static NOINLINE void fill_immobile(struct nodes *table, uintptr_t *places)
{
	for (size_t i = 0; i < WATCHED; i++) {
		struct node *object = i % 2 ? kgc_new(&immobile_node_type) :
				      kgc_new_immobile_bytes(40);

		if (i % 2)
			kgc_store(&object->next, new_node(i));
		kgc_store(&table->at[i], object);
		places[i] = hide(object);
		make_garbage(4 * KIB);
	}
}

TEST(immobile_objects_stay_and_die_like_any_other)
{
	static uintptr_t places[WATCHED];
	struct nodes *table;
	size_t moved = 0;

	make_heap(16 * MIB);
	table = new_nodes(WATCHED);
	fill_immobile(table, places);
	scrub_stack();
	recycle_heap();
	ASSERT_EQ(0, kgc_trim());
	for (size_t i = 0; i < WATCHED; i++) {
		struct node *object = kgc_load(&table->at[i]);

		ASSERT_EQ(places[i], hide(object));
		if (i % 2) {
			ASSERT_TRUE(node_intact(kgc_load(&object->next), i));
			moved += node_moved(kgc_load(&object->next));
		}
	}
	EXPECT_GE(moved, WATCHED / 2 - STRAYS);
	drop_nodes(table);
	/* Each of these lives for as long as the immobile object that leads to it. */
	EXPECT_LE(surviving_nodes(), STRAYS);
}

struct entry {
	uint64_t key;

	KGC_REF(struct node) strong;
	KGC_WEAK(struct node) weak;
};

struct map {
	KGC_REF(struct node) label;
	struct entry entries[];
};

KGC_DEFINE_TYPE(entry_type, struct entry, strong, weak);
KGC_DEFINE_FLEX_TYPE(map_type, struct map, entries, label, entries[0].strong, entries[0].weak);

/* More than one barrier copies, and an odd number of words. */
#define ENTRIES	501

static NOINLINE struct map *new_map(void)
{
	struct map *map = kgc_new_flex(&map_type, ENTRIES);

	kgc_store(&map->label, new_node(ENTRIES));
	for (size_t i = 0; i < ENTRIES; i++) {
		map->entries[i].key = i;
		kgc_store(&map->entries[i].strong, new_node(i));
		kgc_store_weak(&map->entries[i].weak, kgc_load(&map->entries[i].strong));
		make_garbage(256);
	}
	return map;
}

static bool has_entries(struct entry *entries, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (entries[i].key != i || !node_intact(kgc_load(&entries[i].strong), i) ||
		    kgc_load_weak(&entries[i].weak) != kgc_load(&entries[i].strong))
			return false;
	return true;
}

TEST(resizing_keeps_what_fits_and_zeroes_the_rest)
{
	struct map *larger, *smaller;
	char *text;

	make_heap(16 * MIB);
	larger = kgc_resize(new_map(), 10 * ENTRIES);
	smaller = kgc_resize(larger, 3);
	text = kgc_resize((char *)memcpy(kgc_new_bytes(4), "abc", 4), 5);
	recycle_heap();
	EXPECT_TRUE(has_entries(larger->entries, ENTRIES) && has_entries(smaller->entries, 3));
	EXPECT_EQ(NULL, kgc_load(&larger->entries[ENTRIES].strong));
	EXPECT_TRUE(node_intact(kgc_load(&smaller->label), ENTRIES));
	EXPECT_EQ(sizeof(*smaller) + 3 * sizeof(struct entry), kgc_size(smaller));
	EXPECT_EQ(0, memcmp(text, "abc\0", 5));
	EXPECT_TRUE(!kgc_resize(new_node(0), 1) && errno == EINVAL);
	EXPECT_TRUE(!kgc_resize(larger, SIZE_MAX / 8) && errno == ENOMEM);
}

/* The source is overwritten, so that only the copy has the nodes. */
static NOINLINE void shuffle_into(struct map *to, struct map *from, struct map *empty)
{
	kgc_copy(&entry_type, to->entries, from->entries, ENTRIES);
	kgc_copy(&entry_type, from->entries, empty->entries, ENTRIES);
	kgc_copy(&entry_type, to->entries + 2, to->entries, ENTRIES);
	kgc_copy(&entry_type, to->entries + 1, to->entries + 2, ENTRIES);
}

TEST(structs_may_be_copied_at_any_step_of_a_cycle)
{
	struct map *old, *empty;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "verify", 1));
	make_heap(16 * MIB);
	old = kgc_new_flex(&map_type, ENTRIES + 2);
	empty = kgc_new_flex(&map_type, ENTRIES);
	promote_all();
	for (int steps = -1, more = 1; more; steps++) {
		struct map *young = new_map();
		struct stepper stepper;

		if (steps < 0)
			shuffle_into(old, young, empty);
		scrub_stack();
		stepper_start(&stepper, true);
		for (int i = 0; i < steps && more; i++)
			more = stepper_next(&stepper);
		if (steps >= 0)
			shuffle_into(old, young, empty);
		scrub_stack();
		stepper_finish(&stepper);
		make_garbage(1 * MIB);
		collect_minor(1);
		ASSERT_TRUE(has_entries(old->entries + 1, ENTRIES));
	}
}

static int copy_slots_as_bytes(void *options)
{
	struct node *old, *young;

	CHECK(!setenv("KGC_OPTIONS", options, 1));
	make_heap(16 * MIB);
	old = new_node(0);
	promote_all();
	collect_minor(2);
	young = new_node(1);
	kgc_store(&young->other, new_node(2));
	memcpy((void *)old, young, sizeof(*old));
	kgc_collect_minor();
	kgc_keep_alive(old);
	return 0;
}

TEST(verify_and_stress_name_a_memcpy_of_slots)
{
	struct child child;

	for (int i = 0; i < 2; i++) {
		run_child(&child, copy_slots_as_bytes, i ? "stress" : "verify");
		EXPECT_TRUE(child_said(&child,
				       "offset 8 of type \"struct node\" was copied as bytes"));
	}
}

TEST_HARNESS_MAIN
