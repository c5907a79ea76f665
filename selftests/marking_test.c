// SPDX-License-Identifier: GPL-2.0
/*
 * Marking takes bounded memory for any shape of graph, and misses nothing that
 * the program moves about meanwhile.
 */
#include "lib/list.h"
#include "lib/stepper.h"
#include "lib/test.h"

/* Far below the word for each entry that a plain stack would take. */
#define MARK_STACK_BOUND	(2 * MIB)

struct cell {
	KGC_REF(struct cell) next;
};

KGC_DEFINE_TYPE(cell_type, struct cell, next);

#define CELL_BYTES	(KGC_HEADER_BYTES + sizeof(struct cell))

struct cells {
	size_t length;

	KGC_REF(struct cell) at[];
};

KGC_DEFINE_FLEX_TYPE(cells_type, struct cells, at);

static struct cell *new_cell(struct cell *next)
{
	struct cell *cell = kgc_new(&cell_type);

	CHECK(cell);
	kgc_store(&cell->next, next);
	return cell;
}

static struct cells *new_cells(size_t length)
{
	struct cells *cells = kgc_new_flex(&cells_type, length);

	CHECK(cells);
	cells->length = length;
	return cells;
}

static size_t entries(void)
{
	return scaled(2000000, 100000);
}

static bool marks_in_bounded_memory(size_t live_bytes)
{
	struct kgc_stats stats;

	collect_full(1);
	stats = heap_stats();
	if (stats.bytes_live >= live_bytes && stats.bytes_mark_stack <= MARK_STACK_BOUND)
		return true;
	fprintf(stderr, "# %llu of %zu bytes are live, and marking took %llu\n", stats.bytes_live,
		live_bytes, stats.bytes_mark_stack);
	return false;
}

TEST(list_of_millions)
{
	struct cell *list = NULL;
	size_t length = entries();

	make_heap(256 * MIB);
	for (size_t i = 0; i < length; i++)
		list = new_cell(list);
	EXPECT_TRUE(marks_in_bounded_memory(length * CELL_BYTES));
	for (; list; list = kgc_load(&list->next))
		length--;
	EXPECT_EQ(0, length);
}

TEST(array_of_millions)
{
	struct cells *array;

	make_heap(256 * MIB);
	array = new_cells(entries());
	for (size_t i = 0; i < array->length; i++)
		kgc_store(&array->at[i], new_cell(NULL));
	EXPECT_TRUE(marks_in_bounded_memory(kgc_size(array) + array->length * CELL_BYTES));
	kgc_keep_alive(array);
}

/* Each link of the spine leaves its teeth waiting, from whichever end it is read. */
TEST(comb_that_overflows_any_stack)
{
	const size_t teeth = 64, links = entries() / 4 / teeth;
	struct cells *comb = NULL;

	make_heap(256 * MIB);
	for (size_t i = 0; i < links; i++) {
		struct cells *link = new_cells(teeth + 1);

		for (size_t j = 0; j <= teeth; j++)
			kgc_store(&link->at[j], j == teeth / 2 ? (void *)comb : new_cell(NULL));
		comb = link;
	}
	EXPECT_TRUE(marks_in_bounded_memory(links * (kgc_size(comb) + teeth * CELL_BYTES)));
	kgc_keep_alive(comb);
}

#define LISTS	16
#define LENGTH	50

static NOINLINE struct nodes *new_lists(void)
{
	struct nodes *lists = new_nodes(LISTS);

	for (size_t i = 0; i < LISTS; i++)
		kgc_store(&lists->at[i], new_list(LENGTH, 1));
	return lists;
}

/* Leaves the only path to a list in an object that this cycle may never trace. */
static NOINLINE void move_to_new_holder(struct nodes *from, struct nodes *to, size_t i)
{
	struct node *holder = new_node(i);

	kgc_store(&holder->other, kgc_load(&from->at[i]));
	kgc_store(&from->at[i], NULL);
	kgc_store(&to->at[i], holder);
}

TEST(object_that_changes_hands_in_any_step_survives)
{
	make_heap(32 * MIB);
	for (int minor = 0; minor < 2; minor++) {
		struct nodes *from = new_lists(), *to = new_nodes(LISTS);
		struct stepper stepper;
		size_t moved = 0;

		stepper_start(&stepper, minor);
		do {
			move_to_new_holder(from, to, moved++);
			scrub_stack();
		} while (moved < LISTS && stepper_next(&stepper));
		stepper_finish(&stepper);
		recycle_heap();
		while (moved--)
			CHECK(list_intact(kgc_load(&kgc_load(&to->at[moved])->other), LENGTH));
	}
}

TEST_HARNESS_MAIN
