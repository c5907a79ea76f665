// SPDX-License-Identifier: GPL-2.0
/*
 * The finalization queue and its descriptor.
 */
#include <poll.h>

#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

static struct node *with_child(struct node *node)
{
	kgc_store(&node->next, new_node(~node->id));
	return node;
}

static bool whole(struct node *node)
{
	return node_intact(node, node->id) && node_intact(kgc_load(&node->next), ~node->id);
}

static NOINLINE struct nodes *new_finalizable(struct watch *watch)
{
	struct nodes *nodes = watch_new_nodes(watch);

	for (size_t i = 0; i < WATCHED; i++)
		CHECK(!kgc_finalize(with_child(kgc_load(&nodes->at[i]))));
	return nodes;
}

/* Puts each node that is queued back in its place, which must be empty, and counts them. */
static NOINLINE size_t drain_into(struct nodes *nodes)
{
	struct node *node;
	size_t count;

	for (count = 0; (node = kgc_next_finalized()); count++)
		CHECK(whole(node) && !kgc_exchange(&nodes->at[node->id], node));
	CHECK(errno == ENOENT);
	return count;
}

static bool readable(int timeout_ms)
{
	struct pollfd entry = { .fd = kgc_finalizer_fd(), .events = POLLIN };

	CHECK(entry.fd >= 0 && poll(&entry, 1, timeout_ms) >= 0);
	return entry.revents & POLLIN;
}

FIXTURE(queue) {
	struct watch *watch;
	struct nodes *nodes;
};

FIXTURE_SETUP(queue)
{
	make_heap(16 * MIB);
	self->watch = new_watch();
	self->nodes = new_finalizable(self->watch);
	CHECK(!kgc_pin(self->watch) && !kgc_pin(self->nodes));
}

FIXTURE_TEARDOWN(queue)
{
}

TEST_F(queue, takes_young_objects_in_a_minor_cycle)
{
	collect_minor(1);
	EXPECT_EQ(0, drain_into(self->nodes));
	drop_nodes(self->nodes);
	collect_minor(1);
	EXPECT_GE(drain_into(self->nodes), WATCHED - STRAYS);
}

TEST_F(queue, takes_old_objects_in_a_full_cycle)
{
	promote_all();
	ASSERT_EQ(0, kgc_trim());
	drop_nodes(self->nodes);
	collect_minor(2);
	EXPECT_EQ(0, drain_into(self->nodes));
	collect_full(1);
	EXPECT_GE(drain_into(self->nodes), WATCHED - STRAYS);
}

TEST_F(queue, keeps_what_waits_in_it_but_clears_weak_slots)
{
	drop_nodes(self->nodes);
	collect_full(1);
	EXPECT_LE(count_watched(self->watch), STRAYS);
	recycle_heap();
	EXPECT_GE(drain_into(self->nodes), WATCHED - STRAYS);
}

TEST_F(queue, takes_an_object_once_for_each_request)
{
	struct node *node;
	size_t first, again;

	drop_nodes(self->nodes);
	collect_full(1);
	first = drain_into(self->nodes);
	for (size_t i = 0; i < WATCHED; i += 2) {
		node = kgc_load(&self->nodes->at[i]);
		ASSERT_TRUE(!node || !kgc_finalize(node));
	}
	drop_nodes(self->nodes);
	collect_full(2);
	again = drain_into(self->nodes);
	EXPECT_GE(again, WATCHED / 2 - STRAYS);
	EXPECT_LE(first + again, WATCHED + WATCHED / 2);
}

TEST_F(queue, takes_objects_that_point_at_each_other)
{
	for (size_t i = 0; i < WATCHED; i++)
		kgc_store(&kgc_load(&self->nodes->at[i])->other, kgc_load(&self->nodes->at[i ^ 1]));
	drop_nodes(self->nodes);
	collect_full(1);
	EXPECT_GE(drain_into(self->nodes), WATCHED - 2 * STRAYS);
}

TEST_F(queue, polls_readable_while_it_is_not_empty)
{
	collect_full(1);
	EXPECT_FALSE(readable(0));
	drop_nodes(self->nodes);
	collect_full(1);
	EXPECT_TRUE(readable(0));
	ASSERT_NE(NULL, kgc_next_finalized());
	EXPECT_TRUE(readable(0));
	drain_into(self->nodes);
	EXPECT_FALSE(readable(0));
}

static void *await_queue(void *started)
{
	CHECK(!readable(0));
	raise_count(started);
	CHECK(readable(-1) && whole(kgc_next_finalized()));
	return NULL;
}

TEST_F(queue, wakes_a_thread_that_polls)
{
	int started = 0;
	pthread_t thread;

	SKIP_IF_SLEEPS_ARE_INTERRUPTED();
	thread = start_thread(await_queue, &started);
	wait_for_count(&started, 1);
	collect_full(1);
	drop_nodes(self->nodes);
	collect_full(1);
	join_thread(thread);
}

struct observer {
	KGC_WEAK(struct node) dead;
	KGC_WEAK(struct node) alive;
};

KGC_DEFINE_TYPE(observer_type, struct observer, dead, alive);

static NOINLINE void drop_observers(struct node *alive)
{
	for (size_t i = 0; i < WATCHED; i++) {
		struct observer *observer = kgc_new(&observer_type);

		kgc_store_weak(&observer->dead, new_node(i));
		kgc_store_weak(&observer->alive, alive);
		CHECK(!kgc_finalize(observer));
	}
}

/* The collector first meets these slots after it has cleared the others. */
TEST(weak_slots_in_a_queued_object_do_not_dangle)
{
	struct observer *observer;
	struct node *alive;
	size_t count;

	make_heap(16 * MIB);
	alive = new_node(1);
	drop_observers(alive);
	scrub_stack();
	recycle_heap();
	for (count = 0; (observer = kgc_next_finalized()); count++) {
		struct node *dead = kgc_load_weak(&observer->dead);

		ASSERT_TRUE(!dead || node_intact(dead, dead->id));
		ASSERT_EQ(alive, kgc_load_weak(&observer->alive));
	}
	EXPECT_GE(count, WATCHED - STRAYS);
}

#define HELD	256

/* A node's count says whether a thread holds it in a slot, has dropped it or has taken it. */
enum { NODE_HELD, NODE_DROPPED, NODE_TAKEN };

static uint64_t outstanding;

static bool take_one(void)
{
	struct node *node = kgc_next_finalized();

	if (!node)
		return false;
	CHECK(whole(node));
	CHECK(__atomic_exchange_n(&node->count, NODE_TAKEN, __ATOMIC_RELAXED) == NODE_DROPPED);
	__atomic_sub_fetch(&outstanding, 1, __ATOMIC_RELAXED);
	return true;
}

static void replace(struct nodes *held, size_t index, struct node *node)
{
	struct node *old = kgc_exchange(&held->at[index], node);

	if (old) {
		CHECK(whole(old) && old->count == NODE_HELD);
		old->count = NODE_DROPPED;
	}
}

static void drop_and_take(struct soaker *soaker)
{
	struct node *node = with_child(new_node(soaker->steps));

	/* Queued objects take room. If they took it all, no thread would get here to take them. */
	if (__atomic_load_n(&outstanding, __ATOMIC_RELAXED) < soak_heap_bytes() / 16 / NODE_BYTES) {
		__atomic_add_fetch(&outstanding, 1, __ATOMIC_RELAXED);
		CHECK(!kgc_finalize(node));
		replace(soaker->shared, soak_pick(soaker, HELD >> soak_pick(soaker, 8)), node);
	}
	while (take_one())
		;
}

TEST(each_object_is_queued_once_in_every_phase)
{
	struct nodes *held;

	make_heap(soak_heap_bytes());
	held = new_nodes(HELD);
	soak(drop_and_take, held);
	for (size_t i = 0; i < HELD; i++)
		replace(held, i, NULL);
	scrub_stack();
	collect_full(1);
	while (take_one())
		;
	EXPECT_LE(outstanding, STRAYS);
}

TEST_HARNESS_MAIN
