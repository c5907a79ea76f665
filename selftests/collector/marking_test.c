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

/*
 * Statistics stay out of the frames that a cycle scans. Each number there, added to an address
 * nearby, could be a root in the middle of the graph, and so make it shallower.
 */
static NOINLINE uint64_t overflows_so_far(void)
{
	return heap_stats().mark_overflows;
}

static NOINLINE bool took_bounded_memory(size_t live_bytes)
{
	struct kgc_stats stats = heap_stats();

	if (stats.bytes_live >= live_bytes && stats.bytes_mark_stack <= MARK_STACK_BOUND)
		return true;
	fprintf(stderr, "# %llu of %zu bytes are live, and marking took %llu\n", stats.bytes_live,
		live_bytes, stats.bytes_mark_stack);
	return false;
}

static bool marks_in_bounded_memory(size_t live_bytes)
{
	scrub_stack();
	collect_full(1);
	return took_bounded_memory(live_bytes);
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

struct wide {
	KGC_REF(struct node) at[5000];
};

KGC_DEFINE_TYPE(wide_type, struct wide, at);

/* It is scanned in slices like an array, but has no tail to say so. */
TEST(struct_with_thousands_of_slots)
{
	struct wide *wide;

	make_heap(32 * MIB);
	wide = kgc_new(&wide_type);
	for (size_t i = 0; i < ARRAY_SIZE(wide->at); i++)
		kgc_store(&wide->at[i], new_node(i));
	ASSERT_TRUE(marks_in_bounded_memory(ARRAY_SIZE(wide->at) * NODE_BYTES));
	recycle_heap();
	for (size_t i = 0; i < ARRAY_SIZE(wide->at); i++)
		ASSERT_TRUE(node_intact(kgc_load(&wide->at[i]), i));
}

/* Enough to overflow even if a few accidental roots cut the comb into pieces. */
#define TEETH	256

/*
 * Each link of the spine leaves its teeth waiting, from whichever end it is read. A
 * tooth has a tip, which is found only if a tooth that was dropped is scanned later.
 */
static NOINLINE struct cells *new_comb(size_t links)
{
	struct cells *comb = NULL;

	for (size_t i = 0; i < links; i++) {
		struct cells *link = new_cells(TEETH + 1);

		for (size_t j = 0; j <= TEETH; j++)
			kgc_store(&link->at[j],
				  j == TEETH / 2 ? (void *)comb : new_cell(new_cell(NULL)));
		comb = link;
	}
	return comb;
}

static size_t count_tips(struct cells *link)
{
	size_t tips = 0;

	for (; link; link = (struct cells *)kgc_load(&link->at[TEETH / 2]))
		for (size_t j = 0; j <= TEETH; j++)
			if (j != TEETH / 2)
				tips += kgc_size(kgc_load(&kgc_load(&link->at[j])->next)) ==
					sizeof(struct cell);
	return tips;
}

/*
 * One worker, since a second could take the teeth as fast as they come. The minimum heap keeps
 * all of the comb young, where a cycle would divide it between two generations' worklists.
 */
TEST(comb_that_overflows_the_stack_loses_nothing_young_or_old)
{
	const struct kgc_config config = {
		.max_bytes = 256 * MIB, .min_bytes = 64 * MIB, .workers = 1, .no_idle_trim = true
	};
	const size_t links = 2500;
	struct cells *comb;
	uint64_t overflows;
	size_t bytes;

	ASSERT_EQ(0, kgc_init(&config));
	comb = new_comb(links);
	bytes = links * (KGC_HEADER_BYTES + kgc_size(comb) + 2 * TEETH * CELL_BYTES);
	for (int old = 0; old < 2; old++) {
		if (old)
			promote_all();
		overflows = overflows_so_far();
		ASSERT_TRUE(marks_in_bounded_memory(bytes));
		EXPECT_GT(overflows_so_far(), overflows);
		EXPECT_EQ(bytes, bytes_live());
		EXPECT_EQ(links * TEETH, count_tips(comb));
	}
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
static NOINLINE void move_to_new_holder(struct nodes *from, struct nodes *to, size_t i,
					bool in_one_step)
{
	struct node *holder = new_node(i);

	if (in_one_step)
		holder = KGC_MAKE(node_type, .other = { kgc_load(&from->at[i]) });
	else
		kgc_store(&holder->other, kgc_load(&from->at[i]));
	kgc_store(&from->at[i], NULL);
	kgc_store(&to->at[i], holder);
}

TEST(object_that_changes_hands_in_any_step_survives)
{
	make_heap(32 * MIB);
	for (int round = 0; round < 4; round++) {
		struct nodes *from = new_lists(), *to = new_nodes(LISTS);
		struct stepper stepper;
		size_t moved = 0;

		stepper_start(&stepper, round % 2);
		do {
			move_to_new_holder(from, to, moved++, round / 2);
			scrub_stack();
		} while (moved < LISTS && stepper_next(&stepper));
		stepper_finish(&stepper);
		recycle_heap();
		while (moved--)
			CHECK(list_intact(kgc_load(&kgc_load(&to->at[moved])->other), LENGTH));
	}
}

enum cut { BY_STORE, BY_EXCHANGE, BY_CAS, CUTS };

/* Returns a new node, which this cycle may never trace, with the rest of the list. */
static NOINLINE struct node *cut_after_head(struct node *holder, enum cut cut)
{
	struct node *head = kgc_load(&holder->other), *rest = kgc_load(&head->next);
	struct node *next_holder = new_node(0);

	if (cut == BY_STORE)
		kgc_store(&head->next, NULL);
	else if (cut == BY_EXCHANGE)
		CHECK(kgc_exchange(&head->next, NULL) == rest);
	else
		CHECK(kgc_cas(&head->next, rest, NULL));
	kgc_store(&next_holder->other, rest);
	return next_holder;
}

static NOINLINE struct node *new_held_list(void)
{
	struct node *holder = new_node(0);

	kgc_store(&holder->other, new_list(LENGTH, 0));
	return holder;
}

/* Each round's log names a node whose slot is cleared before the marker gets to it. */
TEST(marking_goes_on_for_as_long_as_the_logs_bring_news)
{
	make_heap(32 * MIB);
	for (int round = 0; round < 2 * CUTS; round++) {
		struct node *holder = new_held_list(), *node;
		struct stepper stepper;
		size_t id = 0;

		scrub_stack();
		stepper_start(&stepper, round % 2);
		do {
			kgc_poll();
			holder = cut_after_head(holder, round / 2);
			scrub_stack();
		} while (++id < LISTS && stepper_next(&stepper));
		stepper_finish(&stepper);
		recycle_heap();
		for (node = kgc_load(&holder->other); node; node = kgc_load(&node->next))
			ASSERT_TRUE(node_intact(node, id++));
		EXPECT_EQ(LENGTH, id);
	}
}

TEST_HARNESS_MAIN
