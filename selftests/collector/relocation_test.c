// SPDX-License-Identifier: GPL-2.0
/*
 * What moves and what stays: copying beside running threads, healing,
 * self-forwarding, and the choice of regions by liveness.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define LENGTH		4000
#define WRITERS		3

struct writer {
	pthread_t thread;
	struct nodes *table;
	int *cycles;
	size_t first;
	uint64_t passes;
	size_t moves_seen;
	int stop;
};

/* Each node must show every earlier write, and must be whole even if just copied. */
static void *write_passes(void *arg)
{
	struct writer *writer = arg;

	for (int round = 0; !read_count(&writer->stop); writer->passes++) {
		/* Nodes that are renewed faster than cycles run would move only as garbage. */
		bool renews = round < read_count(writer->cycles);

		round += renews;
		for (size_t i = writer->first; i < writer->table->length; i += WRITERS) {
			struct node *node = kgc_load(&writer->table->at[i]);
			struct node *note = kgc_load(&node->other);

			CHECK(node_intact(node, i) && node->count == writer->passes);
			CHECK(!writer->passes || node_intact(note, writer->passes));
			__atomic_fetch_add(&writer->moves_seen, node_moved(node), __ATOMIC_RELAXED);
			node->count++;
			kgc_store(&node->other, new_node(node->count));

			/* Now and then a fresh copy, so that there is always more to move. */
			if (renews && (i + round) % 4 == 0) {
				node = kgc_clone(node);
				node_moved(node);
				kgc_store(&writer->table->at[i], node);
			}
		}
	}
	return NULL;
}

TEST(objects_move_under_writers_and_no_write_is_lost)
{
	struct writer writers[WRITERS] = { 0 };
	struct collector collector;
	struct nodes *table;
	size_t moves = 0;

	make_heap(32 * MIB);
	table = new_nodes(LENGTH);
	ASSERT_EQ(0, kgc_pin(table));
	for (size_t i = 0; i < LENGTH; i++)
		kgc_store(&table->at[i], new_node(i));
	collector_start(&collector, 2);
	for (int i = 0; i < WRITERS; i++) {
		writers[i].table = table;
		writers[i].cycles = &collector.cycles;
		writers[i].first = i;
		writers[i].thread = start_thread(write_passes, &writers[i]);
	}
	wait_for_count(&collector.cycles, read_count(&collector.cycles) + scaled(18, 9));
	/* Writers that are starved of CPU may not have come back to any object yet. */
	while (!__atomic_load_n(&writers[0].moves_seen, __ATOMIC_RELAXED))
		usleep(1000);
	collector_stop(&collector);
	for (int i = 0; i < WRITERS; i++) {
		raise_count(&writers[i].stop);
		join_thread(writers[i].thread);
		moves += writers[i].moves_seen;
	}
	for (size_t i = 0; i < LENGTH; i++)
		CHECK(kgc_load(&table->at[i])->count == writers[i % WRITERS].passes);
	EXPECT_GT(moves, 0);
	EXPECT_GE(heap_stats().objects_copied, moves);
}

struct racer {
	struct node *list;
	int stop;
};

static void *count_up(void *arg)
{
	struct racer *racer = arg;
	uintptr_t passes = 0;

	for (; !read_count(&racer->stop); passes++) {
		uint64_t id = 0;

		for (struct node *node = racer->list; node; node = kgc_load(&node->next)) {
			CHECK(node_intact(node, id++));
			__atomic_add_fetch(&node->count, 1, __ATOMIC_RELAXED);
		}
	}
	return (void *)passes;
}

TEST(threads_that_race_to_heal_agree_on_one_copy)
{
	make_heap(32 * MIB);
	/* Racers that answer early may forward the whole list to itself, which is no race. */
	for (size_t round = 0;
	     round < scaled(3, 1) || (!heap_stats().objects_copied && round < 100); round++) {
		struct racer racer = { .list = new_list(LENGTH, 3) };
		pthread_t threads[WRITERS];
		uint64_t passes = 0;

		for (int i = 0; i < WRITERS; i++)
			threads[i] = start_thread(count_up, &racer);
		ASSERT_EQ(0, kgc_trim());
		raise_count(&racer.stop);
		for (int i = 0; i < WRITERS; i++)
			passes += (uintptr_t)join_thread(threads[i]);
		for (struct node *node = racer.list; node; node = kgc_load(&node->next))
			CHECK(node->count == passes);
	}
	EXPECT_GT(heap_stats().objects_copied, 0);
}

/* The table is large and stays, so only loads can heal its slots. */
static struct nodes *new_stale_table(void)
{
	struct nodes *table;

	make_heap(32 * MIB);
	table = new_nodes(2 * LENGTH);
	for (size_t i = 0; i < table->length; i++) {
		kgc_store(&table->at[i], new_node(i));
		make_garbage(1);
	}
	collect_full(1);
	return table;
}

static size_t table_moved(struct nodes *table)
{
	size_t moved = 0;

	for (size_t i = 0; i < table->length; i++) {
		struct node *node = kgc_load(&table->at[i]);

		CHECK(node_intact(node, i));
		moved += node_moved(node);
	}
	return moved;
}

TEST(copied_objects_heal_once_and_without_a_system_call)
{
	struct nodes *table = new_stale_table();
	struct kgc_stats before = heap_stats();

	EXPECT_GT(table_moved(table), table->length * 9 / 10);
	EXPECT_EQ(0, table_moved(table));
	EXPECT_EQ(table->length, heap_stats().heals_inline - before.heals_inline);
	EXPECT_EQ(before.heals_ioctl, heap_stats().heals_ioctl);
}

static NOINLINE struct node *new_sparse_list(bool prepend)
{
	struct node *head = new_node(0), *tail = head;

	for (size_t i = 1; i < LENGTH; i++) {
		struct node *node = new_node(i);

		kgc_store(prepend ? &node->next : &tail->next, prepend ? head : node);
		*(prepend ? &head : &tail) = node;
		make_garbage(1);
	}
	return head;
}

TEST(copied_lists_run_upwards_and_need_no_heals_whichever_way_they_grew)
{
	make_heap(32 * MIB);
	for (int prepend = 0; prepend < 2; prepend++) {
		struct node *node = new_sparse_list(prepend), *next;
		size_t neighbours = 0;
		uint64_t heals;

		collect_minor(1);
		heals = heap_stats().heals_inline;
		for (; (next = kgc_load(&node->next)); node = next)
			neighbours += (char *)next == (char *)node + NODE_BYTES;
		EXPECT_GT(neighbours, LENGTH * 9 / 10);
		EXPECT_LT(heap_stats().heals_inline - heals, LENGTH / 10);
	}
}

TEST(header_that_does_not_know_the_tables_heals_by_ioctl)
{
	struct nodes *table = new_stale_table();

	own_block()->table_format = KGC_TABLE_FORMAT + 1;
	EXPECT_GT(table_moved(table), table->length * 9 / 10);
	EXPECT_GE(heap_stats().heals_ioctl, table->length);
}

#define PIN_PERIOD	100

static NOINLINE void pin_some(struct node *node)
{
	for (; node; node = kgc_load(&node->next))
		if (node->id % PIN_PERIOD == PIN_PERIOD / 2)
			CHECK(!kgc_pin(node));
}

TEST(pinned_objects_stay_with_their_type_while_neighbours_leave)
{
	size_t neighbours_gone = 0;
	struct node *list;
	uint64_t header;

	make_heap(32 * MIB);
	list = new_list(LENGTH, 3);
	header = header_of(list) & ~KGC_HEADER_SELF_FORWARDED;
	pin_some(list);
	scrub_stack();
	collect_full(1);
	EXPECT_GE(heap_stats().objects_self_forwarded, LENGTH / PIN_PERIOD);
	for (struct node *node = list; node; node = kgc_load(&node->next))
		CHECK(header_of(node) == header);

	recycle_heap();
	for (struct node *node = list; node; node = kgc_load(&node->next)) {
		if (node->id % PIN_PERIOD == PIN_PERIOD / 2)
			CHECK(!node_moved(node));
		else
			neighbours_gone += node_moved(node);
	}
	EXPECT_GT(neighbours_gone, LENGTH * 9 / 10);
	EXPECT_TRUE(list_intact(list, LENGTH));
}

/* Fills the heap, and then drops every other node. Returns how many are left. */
static NOINLINE size_t fill_with_holes(struct node *head)
{
	size_t length = 1;

	for (struct node *last = head, *node; (node = kgc_new(&node_type)); last = node) {
		node->id = length++;
		kgc_store(&last->next, node);
	}
	for (struct node *node = head; node; node = kgc_load(&node->next)) {
		struct node *dropped = kgc_load(&node->next);

		kgc_store(&node->next, dropped ? kgc_exchange(&dropped->next, NULL) : NULL);
		node->id /= 2;
		node_moved(node);
	}
	return (length + 1) / 2;
}

/* With a pin in every region none can empty, so the room for copies runs out. */
TEST(objects_whose_copy_failed_stay_with_their_type_while_others_leave)
{
	size_t length, moved = 0, id = 0;
	struct kgc_stats before, after;
	struct node *list;
	uint64_t header;

	make_heap(4 * MIB);
	list = new_node(0);
	header = header_of(list);
	length = fill_with_holes(list);
	pin_some(list);
	before = heap_stats();
	ASSERT_EQ(0, kgc_trim());
	after = heap_stats();
	for (struct node *node = list; node; node = kgc_load(&node->next)) {
		ASSERT_EQ(header, header_of(node));
		ASSERT_EQ(id++, node->id);
		moved += node_moved(node);
	}
	EXPECT_EQ(length, id);
	EXPECT_GT(moved, 0);
	EXPECT_GT(after.copy_failures, before.copy_failures);
	EXPECT_LE(after.copy_failures - before.copy_failures, length - moved);
}

/* Pins or unpins so many nodes that no page is without one. */
static NOINLINE void pin_every_page(struct node *node, bool pin)
{
	for (; node; node = kgc_load(&node->next))
		if (node->id % 16 == 0)
			CHECK(!(pin ? kgc_pin(node) : kgc_unpin(node)));
}

TEST(a_full_heap_compacts_once_the_pins_that_held_every_page_are_gone)
{
	struct node *list;

	make_heap(8 * MIB);
	list = new_node(0);
	fill_with_holes(list);
	pin_every_page(list, true);
	ASSERT_EQ(0, kgc_trim());
	pin_every_page(list, false);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LT(heap_stats().bytes_committed, 5 * MIB);
	kgc_keep_alive(list);
}

TEST(local_keeps_its_object_in_place)
{
	struct node *list, *held;

	make_heap(32 * MIB);
	list = new_list(LENGTH, 3);
	held = list_at(list, LENGTH / 2);
	recycle_heap();
	EXPECT_EQ(held, list_at(list, LENGTH / 2));
	EXPECT_TRUE(node_intact(held, LENGTH / 2));
	EXPECT_GT(list_moved(list), LENGTH * 9 / 10);
}

/* The stepper's thread could still write through a plain pointer, so nothing may move. */
TEST(nothing_is_copied_until_every_thread_has_the_new_colour)
{
	struct stepper stepper;
	struct node *list;
	uint64_t colours;

	make_heap(32 * MIB);
	list = new_list(LENGTH, 3);
	colours = own_block()->good_colours;
	stepper_start(&stepper, false);
	for (kgc_poll(); own_block()->good_colours == colours; kgc_poll())
		CHECK(stepper_next(&stepper));
	EXPECT_EQ(0, list_moved(list));
	EXPECT_EQ(0, heap_stats().objects_copied);
	/* The first of those loads has waited a millisecond, in case the copying was to begin. */
	EXPECT_GT(heap_stats().heal_delays.max_ns, 900 * 1000);
	stepper_finish(&stepper);
	EXPECT_EQ(0, list_moved(list));
	EXPECT_GT(heap_stats().objects_self_forwarded, LENGTH * 9 / 10);
	recycle_heap();
	EXPECT_TRUE(list_intact(list, LENGTH));
}

TEST(sparse_regions_move_and_dense_ones_stay)
{
	const size_t length = scaled(4, 2) * MIB / NODE_BYTES;
	struct node *dense, *sparse;

	make_heap(32 * MIB);
	dense = new_list(length, 0);
	promote_all();
	list_moved(dense);
	sparse = new_list(LENGTH * 2, 3);
	collect_full(1);
	EXPECT_LT(list_moved(dense), length / 4);
	EXPECT_GT(list_moved(sparse), LENGTH);
	EXPECT_TRUE(list_intact(dense, length));
}

static NOINLINE void fill_shuffled(struct nodes *table)
{
	uint64_t random = 1;

	for (size_t i = 0; i < table->length; i++) {
		size_t other = next_random(&random) % (i + 1);

		kgc_store(&table->at[i], kgc_load(&table->at[other]));
		kgc_store(&table->at[other], new_node(i));
		make_garbage(scaled(2000, 250));
	}
}

/* Marking hops between regions at every object, on several workers. */
TEST(live_bytes_are_counted_exactly)
{
	const struct kgc_config config = {
		.max_bytes = 64 * MIB, .workers = 4, .no_idle_trim = true
	};
	struct nodes *table;
	size_t expected;

	ASSERT_EQ(0, kgc_init(&config));
	table = new_nodes(4 * LENGTH);
	fill_shuffled(table);
	expected = KGC_HEADER_BYTES + kgc_size(table) + table->length * NODE_BYTES;
	scrub_stack();
	collect_full(2);
	EXPECT_GE(heap_stats().bytes_live, expected);
	EXPECT_LE(heap_stats().bytes_live, expected + 16 * KIB);
	kgc_keep_alive(table);
}

TEST_HARNESS_MAIN
