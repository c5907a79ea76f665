// SPDX-License-Identifier: GPL-2.0
/*
 * Finalization queues of a library's own, and memory that objects hold outside the heap.
 */
#include <sys/eventfd.h>

#include "lib/test.h"
#include "lib/watch.h"

FIXTURE(queues) {
	struct nodes *nodes;
	int mine;
	int theirs;
	int event;
};

FIXTURE_VARIANT(queues) {
	bool old;
};

FIXTURE_VARIANT_ADD(queues, young) { false };
FIXTURE_VARIANT_ADD(queues, old) { true };

/* Calls @fn for every @step-th node from @first. */
static NOINLINE void for_some(int (*fn)(int queue, const void *object), int queue,
			      struct nodes *nodes, size_t first, size_t step)
{
	for (size_t i = first; i < WATCHED; i += step)
		CHECK(!fn(queue, kgc_load(&nodes->at[i])));
}

/* The even nodes are watched in one queue, and the odd ones in the other. */
FIXTURE_SETUP(queues)
{
	make_heap(16 * MIB);
	self->nodes = watch_new_nodes(new_watch());
	self->event = eventfd(0, EFD_NONBLOCK);
	self->mine = kgc_queue_create(self->event);
	self->theirs = kgc_queue_create(-1);
	CHECK(!kgc_pin(self->nodes) && self->mine > 0 && self->theirs > 0);
	for_some(kgc_queue_watch, self->mine, self->nodes, 0, 2);
	for_some(kgc_queue_watch, self->theirs, self->nodes, 1, 2);
	if (variant->old)
		promote_all();
}

FIXTURE_TEARDOWN(queues)
{
}

static void let_die(struct nodes *nodes)
{
	drop_nodes(nodes);
	scrub_stack();
	recycle_heap();
}

/* Returns how many there were. Each one's number must leave @rest when divided by @step. */
static size_t drain(int queue, size_t rest, size_t step)
{
	void *batch[2 * KGC_THREAD_HANDED];
	size_t total = 0;
	int count;

	while ((count = kgc_queue_take(queue, batch, ARRAY_SIZE(batch))) > 0) {
		collect_minor(1);
		for (total += count; count--;) {
			struct node *node = batch[count];

			CHECK(node_intact(node, node->id) && node->id % step == rest);
		}
	}
	CHECK(!count);
	return total;
}

static bool is_about(size_t expected, size_t count)
{
	return count <= expected && count + STRAYS >= expected;
}

TEST_F(queues, each_gets_its_own_objects)
{
	eventfd_t signals;

	EXPECT_NE(0, eventfd_read(self->event, &signals));
	let_die(self->nodes);
	EXPECT_EQ(0, eventfd_read(self->event, &signals));
	EXPECT_EQ(NULL, kgc_next_finalized());
	EXPECT_TRUE(is_about(WATCHED / 2, drain(self->mine, 0, 2)));
	EXPECT_TRUE(is_about(WATCHED / 2, drain(self->theirs, 1, 2)));
}

TEST_F(queues, a_cancellation_is_for_one_queue)
{
	for_some(kgc_queue_cancel, self->mine, self->nodes, 0, 4);
	for_some(kgc_queue_cancel, self->mine, self->nodes, 1, 2);
	collect_minor(3);
	let_die(self->nodes);
	EXPECT_TRUE(is_about(WATCHED / 4, drain(self->mine, 2, 4)));
	EXPECT_TRUE(is_about(WATCHED / 2, drain(self->theirs, 1, 2)));
}

struct errand {
	int queue;
	struct nodes *nodes;
};

static void *cancel_all(void *arg)
{
	struct errand *errand = arg;

	for_some(kgc_queue_cancel, errand->queue, errand->nodes, 0, 1);
	return NULL;
}

/* The kernel gets most of the other thread's notices before the last few of this one's. */
TEST_F(queues, notices_count_in_the_order_that_they_were_given)
{
	for_some(kgc_queue_watch, self->mine, self->nodes, 1, 2);
	join_thread(start_thread(cancel_all, &(struct errand){ self->mine, self->nodes }));
	for_some(kgc_queue_watch, self->mine, self->nodes, 3, 4);
	let_die(self->nodes);
	EXPECT_TRUE(is_about(WATCHED / 4, drain(self->mine, 3, 4)));
}

TEST_F(queues, a_destroyed_queue_lets_its_objects_die)
{
	ASSERT_EQ(0, kgc_queue_destroy(self->mine));
	EXPECT_EQ(-ENOENT, kgc_queue_destroy(self->mine));
	let_die(self->nodes);
	EXPECT_EQ(0, drain(kgc_queue_create(-1), 0, 1));
	ASSERT_EQ(0, kgc_queue_destroy(self->theirs));
	EXPECT_LE(surviving_nodes(), STRAYS);
}

TEST(bad_arguments_are_refused)
{
	void *object;

	make_heap(16 * MIB);
	object = new_node(0);
	EXPECT_EQ(-EBADF, kgc_queue_create(1000));
	EXPECT_EQ(-EINVAL, kgc_queue_watch(0, object));
	EXPECT_EQ(-EINVAL, kgc_queue_watch(kgc_queue_create(-1), &object));
	EXPECT_EQ(-EINVAL, kgc_queue_take(-1, &object, 1));
	EXPECT_EQ(-ENOENT, kgc_queue_destroy(0));
	EXPECT_EQ(-EINVAL, kgc_external(INT64_MIN));
}

TEST(watching_and_polling_make_few_system_calls)
{
	void *object;
	int queue;

	make_heap(16 * MIB);
	queue = kgc_queue_create(-1);
	for (int i = 0; i < 4000; i++) {
		ASSERT_EQ(0, kgc_queue_watch(queue, new_node(i)));
		ASSERT_EQ(0, kgc_queue_take(queue, &object, 1));
	}
	EXPECT_LT(heap_stats().ioctls, 200);
}

FIXTURE(notices) {
};

FIXTURE_SETUP(notices)
{
}

FIXTURE_TEARDOWN(notices)
{
}

/* The debug kernel needs half a minute for so many, and far more beside another guest. */
TEST_F_TIMEOUT(notices, that_cancel_out_start_a_cycle, 900)
{
	struct node *node;
	int queue;

	make_heap(16 * MIB);
	queue = kgc_queue_create(-1);
	node = new_node(0);
	for (size_t i = 0; i % 1000 || !cycles_done(); i++) {
		ASSERT_LT(i, KGC_MAX_FINALIZERS / 8);
		ASSERT_EQ(0, kgc_queue_watch(queue, node) ?: kgc_queue_cancel(queue, node));
	}
}

static NOINLINE void wrap_a_megabyte(int queue)
{
	CHECK(!kgc_queue_watch(queue, new_node(0)) && !kgc_external(1 * MIB));
}

static NOINLINE size_t release_dead(int queue)
{
	size_t count = 0;
	void *dead;

	for (; kgc_queue_take(queue, &dead, 1) == 1; count++)
		CHECK(!kgc_external(-(int64_t)MIB));
	return count;
}

TEST(external_memory_starts_cycles)
{
	size_t released = 0;
	int queue;

	make_heap(64 * MIB);
	queue = kgc_queue_create(-1);
	for (int i = 0; i < 100; i++)
		wrap_a_megabyte(queue);
	EXPECT_EQ(100 * MIB, heap_stats().bytes_external);
	/* Nothing here asks for a cycle, so a hang is the failure. */
	while (!(released += release_dead(queue)))
		sched_yield();
	EXPECT_EQ((100 - released) * MIB, heap_stats().bytes_external);
}

TEST(external_memory_that_lasts_starts_full_cycles)
{
	make_heap(64 * MIB);
	for (int i = 0; !heap_stats().full_cycles; i++) {
		ASSERT_LT(i, 100000);
		ASSERT_EQ(0, kgc_external(1 * MIB));
	}
}

TEST(small_changes_that_cancel_out_cost_nothing)
{
	make_heap(64 * MIB);
	for (int i = 0; i < 100000; i++)
		ASSERT_EQ(0, kgc_external(i % 2 ? -4096 : 4096));
	EXPECT_LT(heap_stats().ioctls, 10);
	EXPECT_EQ(0, cycles_done());
}

TEST_HARNESS_MAIN
