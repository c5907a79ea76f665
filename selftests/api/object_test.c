// SPDX-License-Identifier: GPL-2.0
/*
 * Objects of every size and shape: allocating, copying, and the pointers that
 * keep them alive.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define BALLAST		MIB

static bool all_bytes_are(const void *object, int value, size_t bytes)
{
	const unsigned char *first = object;

	return !bytes || (*first == value && !memcmp(first, first + 1, bytes - 1));
}

static const size_t sizes[] = {
	0, 1, 7, 8, 9, 100, 4096, KGC_INLINE_BYTES - 1, KGC_INLINE_BYTES, KGC_INLINE_BYTES + 1,
	100000, 256 * KIB - KGC_HEADER_BYTES, 256 * KIB, MIB + 1,
};

TEST(new_objects_are_zeroed_aligned_and_of_exact_size)
{
	make_heap(8 * MIB);
	for (size_t round = 0; round < scaled(8, 3); round++) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			char *object = kgc_new_bytes(sizes[i]);

			ASSERT_NE(NULL, object);
			EXPECT_EQ(0, (uintptr_t)object % 8);
			EXPECT_EQ(sizes[i], kgc_size(object));
			EXPECT_TRUE(all_bytes_are(object, 0, sizes[i]));
			memset(object, 0xff, sizes[i]);
		}
		collect_minor(1);
	}
}

TEST(objects_of_every_size_keep_their_contents)
{
	const size_t count = 2 * ARRAY_SIZE(sizes);
	struct nodes *table;

	make_heap(16 * MIB);
	table = new_nodes(count);
	for (size_t i = 0; i < count; i++) {
		void *object = kgc_new_bytes(sizes[i / 2]);

		kgc_store(&table->at[i], memset(object, i + 1, sizes[i / 2]));
		make_garbage(64 * KIB);
	}
	recycle_heap();
	EXPECT_GT(heap_stats().objects_copied, 0);
	for (size_t i = 0; i < count; i++) {
		EXPECT_EQ(sizes[i / 2], kgc_size(kgc_load(&table->at[i])));
		EXPECT_TRUE(all_bytes_are(kgc_load(&table->at[i]), i + 1, sizes[i / 2]));
	}
}

static NOINLINE uintptr_t hang_ballast(struct node *node)
{
	void *ballast = kgc_new_bytes(BALLAST);

	kgc_store(&node->other, ballast);
	return hide(ballast);
}

static NOINLINE uintptr_t where_other_is(struct node *node)
{
	return hide(kgc_load(&node->other));
}

TEST(large_object_never_moves_and_dies_when_dropped)
{
	struct node *holder;
	uintptr_t place;

	make_heap(16 * MIB);
	holder = new_node(0);
	hang_ballast(holder);
	place = hang_ballast(holder);
	scrub_stack();
	recycle_heap();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_EQ(place, where_other_is(holder));
	EXPECT_EQ(1, heap_stats().bytes_live / BALLAST);
	kgc_store(&holder->other, NULL);
	EXPECT_LT(surviving_bytes(), BALLAST);
}

TEST(large_garbage_is_reused)
{
	make_heap(8 * MIB);
	for (size_t i = 0; i < scaled(50, 25); i++)
		CHECK(kgc_new_bytes(40 * KIB + i % 5 * 300 * KIB));
	EXPECT_LE(heap_stats().bytes_committed, 8 * MIB);
}

/* Returns a hidden address inside an array, whose first slot alone holds ballast. */
static NOINLINE uintptr_t new_array_with_ballast(size_t length, size_t offset)
{
	struct nodes *array;

	make_garbage(4 * KIB);
	array = new_nodes(length);
	kgc_store(&array->at[0], kgc_new_bytes(BALLAST));
	make_garbage(4 * KIB);
	return hide((char *)array + offset);
}

/* Whether a local that points @offset bytes into an array keeps it alive and in place. */
static NOINLINE bool offset_holds(size_t length, size_t offset)
{
	uintptr_t hidden = new_array_with_ballast(length, offset);
	char *volatile inside = reveal(hidden);
	struct nodes *array;

	if (surviving_bytes() < BALLAST)
		return false;
	make_garbage(MIB / 2);
	array = (struct nodes *)(inside - offset);
	return array->length == length && kgc_size(kgc_load(&array->at[0])) == BALLAST;
}

TEST(interior_and_one_past_the_end_pointers_hold_an_object)
{
	/* The last array ends where its region does. */
	const size_t lengths[] = { 1, 1000, 100000, (256 * KIB - 16) / 8 };

	make_heap(16 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t bytes = offsetof(struct nodes, at[lengths[i]]);

		EXPECT_TRUE(offset_holds(lengths[i], bytes / 2 + 1));
		EXPECT_TRUE(offset_holds(lengths[i], bytes));
	}
	EXPECT_FALSE(offset_holds(1, 24));
}

static NOINLINE int pin_hidden(uintptr_t hidden, int change)
{
	return change > 0 ? kgc_pin(reveal(hidden)) : kgc_unpin(reveal(hidden));
}

static bool ballast_survives(void)
{
	return surviving_bytes() >= BALLAST;
}

TEST(pins_are_counted_and_may_be_interior)
{
	uintptr_t hidden;

	make_heap(16 * MIB);
	hidden = new_array_with_ballast(10, 20);
	ASSERT_EQ(0, pin_hidden(hidden, 1));
	ASSERT_EQ(0, pin_hidden(hidden, 1));
	EXPECT_EQ(1, heap_stats().pins);
	EXPECT_TRUE(ballast_survives());
	ASSERT_EQ(0, pin_hidden(hidden, -1));
	EXPECT_TRUE(ballast_survives());
	ASSERT_EQ(0, pin_hidden(hidden, -1));
	EXPECT_EQ(-ENOENT, pin_hidden(hidden, -1));
	EXPECT_FALSE(ballast_survives());
	EXPECT_EQ(0, heap_stats().pins);
}

static NOINLINE void hide_ballast_in(uint64_t *words)
{
	words[0] = (uintptr_t)kgc_new_bytes(BALLAST);
	words[1] = words[0] | own_block()->good_colours;
}

TEST(bytes_and_plain_fields_hold_nothing)
{
	struct node *node;
	uint64_t *bytes;

	make_heap(16 * MIB);
	node = new_node(0);
	bytes = kgc_new_bytes(16);
	hide_ballast_in(bytes);
	hide_ballast_in(&node->count);
	EXPECT_FALSE(ballast_survives());
	kgc_keep_alive(node);
	kgc_keep_alive(bytes);
}

struct entry {
	uint64_t key;

	KGC_REF(struct node) value;
};

struct record {
	char tag[12];

	KGC_REF(struct node) pair[2];
	uint64_t number;
	struct entry entries[];
};

KGC_DEFINE_FLEX_TYPE(record_type, struct record, entries, pair, entries[0].value);

static NOINLINE struct record *new_record(size_t count)
{
	struct record *record = kgc_new_flex(&record_type, count);

	memset(record->tag, 't', sizeof(record->tag));
	record->number = count;
	for (size_t i = 0; i < ARRAY_SIZE(record->pair); i++)
		kgc_store(&record->pair[i], new_node(i));
	for (size_t i = 0; i < count; i++) {
		record->entries[i].key = i;
		kgc_store(&record->entries[i].value, new_node(i));
		make_garbage(1);
	}
	return record;
}

static bool record_intact(struct record *record, size_t count)
{
	bool intact = record->number == count && all_bytes_are(record->tag, 't', 12) &&
		      kgc_size(record) == offsetof(struct record, entries[count]);

	for (size_t i = 0; i < ARRAY_SIZE(record->pair); i++)
		intact &= node_intact(kgc_load(&record->pair[i]), i);
	for (size_t i = 0; i < count; i++)
		intact &= record->entries[i].key == i &&
			  node_intact(kgc_load(&record->entries[i].value), i);
	return intact;
}

/* The original's slots are stale when it is cloned, and then it is dropped. */
static NOINLINE struct record *clone_stale_record(size_t count)
{
	struct record *original = new_record(count), *copy;

	collect_full(1);
	copy = kgc_clone(original);
	CHECK(copy && copy != original && record_intact(original, count));
	CHECK(kgc_load(&copy->pair[1]) == kgc_load(&original->pair[1]));
	return copy;
}

TEST(clone_copies_data_and_shares_targets)
{
	const size_t counts[] = { 0, 100, 5000 };

	make_heap(16 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct record *copy = clone_stale_record(counts[i]);

		scrub_stack();
		recycle_heap();
		EXPECT_TRUE(record_intact(copy, counts[i]));
	}
}

TEST(copy_refs_acts_like_memmove_during_cycles)
{
	enum { LENGTH = 500 };
	struct collector collector;
	uint64_t ids[LENGTH];
	struct nodes *array;
	uint64_t random = 1;

	make_heap(16 * MIB);
	array = new_nodes(LENGTH);
	collector_start(&collector, 2);
	while ((size_t)read_count(&collector.cycles) < scaled(15, 6)) {
		size_t count = next_random(&random) % LENGTH;
		size_t from = next_random(&random) % (LENGTH - count + 1);
		size_t to = next_random(&random) % (LENGTH - count + 1);

		for (size_t i = 0; i < LENGTH; i++) {
			struct node *node = kgc_load(&array->at[i]);

			ASSERT_TRUE(!node || node_intact(node, ids[i]));
			if (!node || next_random(&random) % 8 == 0) {
				ids[i] = random;
				kgc_store(&array->at[i], new_node(ids[i]));
			}
		}
		kgc_copy_refs(&array->at[to], &array->at[from], count);
		memmove(&ids[to], &ids[from], count * sizeof(ids[0]));
	}
	collector_stop(&collector);
}

TEST_HARNESS_MAIN
