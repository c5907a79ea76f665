// SPDX-License-Identifier: GPL-2.0
/*
 * Promotion, the two card tables, and minor cycles during old marking.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define OLD_LENGTH	20000

FIXTURE(old) {
	struct node *list;
};

FIXTURE_SETUP(old)
{
	make_heap(32 * MIB);
	self->list = new_list(OLD_LENGTH, 0);
	promote_all();
	/* Promotion dirties cards, and the next minor cycle finds them needless. */
	collect_minor(2);
}

FIXTURE_TEARDOWN(old)
{
	EXPECT_TRUE(list_intact(self->list, OLD_LENGTH));
}

static NOINLINE void hang_young(struct node *list, size_t index)
{
	make_garbage(KIB);
	kgc_store(&list_at(list, index)->other, new_node(index));
}

static NOINLINE bool young_intact(struct node *list, size_t index)
{
	return node_intact(kgc_load(&list_at(list, index)->other), index);
}

static NOINLINE bool young_moved(struct node *list, size_t index)
{
	return node_moved(kgc_load(&list_at(list, index)->other));
}

TEST_F(old, minor_cycle_finds_an_object_through_its_card_alone)
{
	struct kgc_stats before, after;

	hang_young(self->list, OLD_LENGTH / 2);
	scrub_stack();
	before = heap_stats();
	collect_minor(1);
	after = heap_stats();
	EXPECT_EQ(before.objects_marked_old, after.objects_marked_old);
	EXPECT_EQ(before.full_cycles, after.full_cycles);
	EXPECT_EQ(1, after.cards_scanned - before.cards_scanned);
	EXPECT_LT(after.objects_marked_young - before.objects_marked_young, 10);
	EXPECT_TRUE(young_moved(self->list, OLD_LENGTH / 2));
	recycle_heap();
	EXPECT_TRUE(young_intact(self->list, OLD_LENGTH / 2));
}

TEST_F(old, card_stays_dirty_while_its_target_is_young_and_no_longer)
{
	uint64_t scanned;

	hang_young(self->list, OLD_LENGTH / 2);
	scrub_stack();
	for (int age = 0; age < 8; age++) {
		collect_minor(1);
		make_garbage(MIB / 4);
	}
	scanned = heap_stats().cards_scanned;
	collect_minor(1);
	EXPECT_EQ(scanned, heap_stats().cards_scanned);
	EXPECT_TRUE(young_intact(self->list, OLD_LENGTH / 2));
}

TEST_F(old, minor_cycle_leaves_old_slots_on_the_fast_path)
{
	uint64_t heals;

	ASSERT_TRUE(list_intact(self->list, OLD_LENGTH));
	heals = heap_stats().heals_inline;
	collect_minor(1);
	ASSERT_TRUE(list_intact(self->list, OLD_LENGTH));
	EXPECT_EQ(heals, heap_stats().heals_inline);
}

TEST(survivors_of_minor_cycles_grow_old)
{
	struct node *list;

	make_heap(32 * MIB);
	list = new_list(OLD_LENGTH, 1);
	collect_minor(1);
	EXPECT_EQ(0, heap_stats().bytes_old);
	collect_minor(3);
	EXPECT_GE(heap_stats().bytes_old, OLD_LENGTH * NODE_BYTES * 9 / 10);
	EXPECT_EQ(0, heap_stats().full_cycles);
	EXPECT_TRUE(list_intact(list, OLD_LENGTH));
}

static NOINLINE void drop_list(struct node *node)
{
	while (node)
		node = kgc_exchange(&node->next, NULL);
}

TEST(only_a_full_cycle_frees_old_objects)
{
	struct node *list;

	make_heap(32 * MIB);
	list = new_list(OLD_LENGTH, 0);
	promote_all();
	drop_list(list);
	collect_minor(1);
	EXPECT_GE(heap_stats().bytes_old, OLD_LENGTH * NODE_BYTES);
	collect_full(1);
	EXPECT_LT(heap_stats().bytes_old, 100 * NODE_BYTES);
}

static unsigned char card_of(uint64_t table, const void *slot)
{
	return ((volatile unsigned char *)table)[((uintptr_t)slot - own_block()->base) >>
						 KGC_CARD_SHIFT];
}

TEST_F(old, each_cycle_swaps_in_the_other_card_table_clean)
{
	struct node *node = list_at(self->list, OLD_LENGTH / 2);
	struct kgc_thread_block *block = own_block();
	uint64_t tables[4];

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		kgc_poll();
		tables[i] = block->cards;
		EXPECT_EQ(0, card_of(tables[i], &node->other));
		kgc_store(&node->other, NULL);
		EXPECT_EQ(1, card_of(tables[i], &node->other));
		collect_minor(1);
	}
	EXPECT_NE(tables[0], tables[1]);
	EXPECT_EQ(tables[0], tables[2]);
	EXPECT_EQ(tables[1], tables[3]);
}

TEST_F(old, store_in_any_step_of_a_cycle_is_remembered)
{
	struct stepper stepper;
	size_t stored = 0;

	for (int minor = 0; minor < 2; minor++) {
		stepper_start(&stepper, minor);
		do {
			hang_young(self->list, 100 * stored++);
			scrub_stack();
		} while (stepper_next(&stepper));
		stepper_finish(&stepper);
		recycle_heap();
	}
	EXPECT_GE(stored, 2 * 5);
	while (stored--)
		EXPECT_TRUE(young_intact(self->list, 100 * stored));
}

static NOINLINE void hang_young_everywhere(struct node *list, size_t period)
{
	for (struct node *node = list; node; node = kgc_load(&node->next)) {
		if (node->id % period)
			continue;
		kgc_store(&node->other, new_node(node->id));
		if (node->id % (10 * period) == 0)
			CHECK(!kgc_pin(node));
	}
}

static NOINLINE void keep_one_in(struct node *list, size_t period)
{
	for (struct node *node = list; node; node = kgc_load(&node->next))
		kgc_store(&node->next,
			  node->id + period < OLD_LENGTH ? list_at(node, period) : NULL);
}

TEST(cards_follow_old_objects_that_move_or_are_pinned)
{
	const size_t period = 10;
	struct node *list;
	size_t id = 0;

	make_heap(32 * MIB);
	list = new_list(OLD_LENGTH, 0);
	promote_all();
	keep_one_in(list, period);
	list_moved(list);
	hang_young_everywhere(list, period);
	scrub_stack();
	collect_full(1);
	recycle_heap();
	EXPECT_GT(list_moved(list), OLD_LENGTH / period / 2);
	for (struct node *node = list; node; node = kgc_load(&node->next), id += period)
		CHECK(node_intact(node, id) && node_intact(kgc_load(&node->other), id));
	EXPECT_EQ(OLD_LENGTH, id);
}

TEST(large_old_array_is_scanned_by_the_card)
{
	const size_t length = 200000, period = 9973;
	struct nodes *array;
	uint64_t scanned;

	make_heap(32 * MIB);
	array = new_nodes(length);
	promote_all();
	collect_minor(2);
	for (size_t i = 0; i < length; i += period)
		kgc_store(&array->at[i], new_node(i));
	scanned = heap_stats().cards_scanned;
	collect_minor(1);
	EXPECT_EQ(length / period + 1, heap_stats().cards_scanned - scanned);
	recycle_heap();
	for (size_t i = 0; i < length; i += period)
		EXPECT_TRUE(node_intact(kgc_load(&array->at[i]), i));
}

#define CHAIN	8

/*
 * Swaps the tails of two chains, through locals and a new head, so that old
 * objects keep passing between what old marking has seen and what it has not.
 */
static void shuffle_chains(struct nodes *table, uint64_t *random)
{
	size_t a = next_random(random) % table->length, b = next_random(random) % table->length;
	struct node *first = kgc_load(&table->at[a]), *second = kgc_load(&table->at[b]);
	struct node *tail = kgc_exchange(&first->next, NULL);
	struct node *head = new_node(0);

	make_garbage(KIB);
	if (a != b)
		tail = kgc_exchange(&second->next, tail);
	kgc_store(&head->next, tail);
	kgc_store(&table->at[a], head);
}

TEST(minor_cycles_run_during_old_marking_and_lose_nothing)
{
	const size_t max_bytes = scaled(16, 8) * MIB;
	const struct kgc_config config = {
		.max_bytes = max_bytes, .workers = 1, .no_idle_trim = true
	};
	uint64_t random = 1, fulls_then = 0;
	struct kgc_stats stats;
	struct nodes *table;

	ASSERT_EQ(0, kgc_init(&config));
	table = new_nodes(max_bytes * 6 / 10 / (CHAIN * NODE_BYTES));
	for (size_t i = 0; i < table->length; i++)
		kgc_store(&table->at[i], new_list(CHAIN, 0));

	/* Goes on until an old marking that was overlapped has also ended. */
	do {
		for (int i = 0; i < 200; i++)
			shuffle_chains(table, &random);
		stats = heap_stats();
		if (stats.overlapped_cycles < scaled(3, 1))
			fulls_then = stats.full_cycles;
	} while (stats.overlapped_cycles < scaled(3, 1) || stats.full_cycles == fulls_then);

	EXPECT_LE(stats.overlapped_cycles, stats.minor_cycles);
	recycle_heap();
	for (size_t i = 0; i < table->length; i++)
		CHECK(list_intact(kgc_load(&table->at[i]), CHAIN));
}

TEST_HARNESS_MAIN
