// SPDX-License-Identifier: GPL-2.0
/*
 * Registered stacks that no thread is in: which cycles read them, and how they die with an owner.
 */
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/watch.h"

struct coroutine {
	struct kgc_stack stack;
	struct node *at[4];
};

static struct coroutine coroutines[WATCHED];

static void enter(struct coroutine *coroutine)
{
	CHECK(!kgc_stack_enter(&coroutine->stack));
}

static void leave(struct coroutine *coroutine)
{
	CHECK(!kgc_stack_leave(&coroutine->stack));
}

static void register_all(void)
{
	make_heap(32 * MIB);
	for (struct coroutine *each = coroutines; each < coroutines + WATCHED; each++)
		CHECK(!kgc_stack_register(&each->stack, each->at, sizeof(each->at)));
}

/* The gaps make their regions sparse, so that they would move if they could. */
static NOINLINE void give_each_a_node(size_t place)
{
	for (size_t i = 0; i < WATCHED; i++) {
		make_garbage(2 * KIB);
		enter(&coroutines[i]);
		coroutines[i].at[place] = new_node(i);
		leave(&coroutines[i]);
	}
}

static bool each_has_its_node(size_t place)
{
	bool intact = true;

	for (size_t i = 0; i < WATCHED; i++) {
		enter(&coroutines[i]);
		intact &= node_intact(coroutines[i].at[place], i);
		leave(&coroutines[i]);
	}
	return intact;
}

static uint64_t scanned_by_minor_cycles(int count)
{
	uint64_t before = heap_stats().stacks_scanned;

	while (count--) {
		make_garbage(1 * MIB);
		collect_minor(1);
	}
	return heap_stats().stacks_scanned - before;
}

TEST(minor_cycles_skip_a_stack_until_it_is_entered_again)
{
	register_all();
	EXPECT_EQ(0, scanned_by_minor_cycles(1));
	for (size_t place = 0; place < 2; place++) {
		give_each_a_node(place);
		scrub_stack();
		EXPECT_GE(scanned_by_minor_cycles(2), WATCHED);
		EXPECT_EQ(0, scanned_by_minor_cycles(3));
	}
	recycle_heap();
	EXPECT_TRUE(each_has_its_node(0) && each_has_its_node(1));
}

/* This is all that a program built against the first release does to enter a stack. */
static void enter_without_touching(uint32_t id)
{
	kgc_poll();
	if (own_block()->flags & KGC_THREAD_ASK_STACK)
		CHECK(!RAW_CALL(kgc_finalizer_fd(), KGC_IOC_STACK_ENTER, kgc_ioc_stack, .id = id));
	own_block()->stacks[0] = id;
}

static NOINLINE void fill_without_touching(struct coroutine *coroutine, size_t id)
{
	enter_without_touching(coroutine->stack.id);
	coroutine->at[0] = new_node(id);
	own_block()->stacks[0] = 0;
}

TEST(older_code_may_enter_any_stack)
{
	struct kgc_ioc_stack_add add = {
		.size = sizeof(add),
		.start = (uintptr_t)coroutines[0].at,
		.end = (uintptr_t)(coroutines[0].at + 4),
	};

	make_heap(32 * MIB);
	ASSERT_EQ(0, raw_ioctl(kgc_finalizer_fd(), KGC_IOC_STACK_ADD, &add));
	coroutines[0].stack.id = add.out_id;
	for (size_t i = 0; i < 2; i++) {
		if (i)
			ASSERT_EQ(0,
				  kgc_stack_register(&coroutines[i].stack, coroutines[i].at, 32));
		collect_minor(4);
		fill_without_touching(&coroutines[i], i);
		scrub_stack();
		scanned_by_minor_cycles(3);
		ASSERT_TRUE(node_intact(coroutines[i].at[0], i));
		ASSERT_EQ(0, kgc_stack_unregister(&coroutines[i].stack));
	}
}

TEST(a_short_life_makes_no_system_call)
{
	struct coroutine *coroutine = coroutines, *other = coroutines + 1;
	struct node *owner;
	uint64_t before;

	make_heap(32 * MIB);
	owner = new_node(0);
	before = heap_stats().ioctls;
	for (int i = 0; i < 10000; i++) {
		ASSERT_EQ(0, kgc_stack_register(&coroutine->stack, coroutine->at, 16));
		ASSERT_EQ(0, kgc_stack_set_owner(&coroutine->stack, owner));
		enter(coroutine);
		ASSERT_EQ(0, kgc_stack_move(&coroutine->stack, other->at, 32));
		leave(coroutine);
		ASSERT_EQ(0, kgc_stack_unregister(&coroutine->stack));
	}
	EXPECT_LT(heap_stats().ioctls - before, 10);
}

/* Each stack holds its owner, which is watched, and another node. */
FIXTURE(owned) {
	struct watch *watch;
	struct nodes *owners;
};

FIXTURE_VARIANT(owned) {
	bool old;
};

FIXTURE_VARIANT_ADD(owned, young) { false };
FIXTURE_VARIANT_ADD(owned, old) { true };

static NOINLINE void give_each_an_owner(struct nodes *owners)
{
	for (size_t i = 0; i < WATCHED; i++) {
		CHECK(!kgc_stack_set_owner(&coroutines[i].stack, kgc_load(&owners->at[i])));
		enter(&coroutines[i]);
		coroutines[i].at[1] = kgc_load(&owners->at[i]);
		leave(&coroutines[i]);
	}
}

FIXTURE_SETUP(owned)
{
	register_all();
	self->watch = new_watch();
	self->owners = watch_new_nodes(self->watch);
	CHECK(!kgc_pin(self->watch) && !kgc_pin(self->owners));
	give_each_an_owner(self->owners);
	if (variant->old)
		promote_all();
	give_each_a_node(0);
}

FIXTURE_TEARDOWN(owned)
{
}

static void collect_owners(bool old)
{
	scrub_stack();
	if (old)
		collect_full(1);
	else
		collect_minor(1);
}

TEST_F(owned, a_stack_lives_while_its_owner_does)
{
	collect_owners(variant->old);
	recycle_heap();
	EXPECT_EQ(WATCHED, count_watched(self->watch));
	EXPECT_TRUE(each_has_its_node(0));
}

TEST_F(owned, and_dies_with_it)
{
	size_t orphans = 0;

	drop_nodes(self->owners);
	collect_owners(variant->old);
	EXPECT_LE(count_watched(self->watch), STRAYS);
	for (size_t i = 0; i < WATCHED; i++) {
		orphans += kgc_stack_enter(&coroutines[i].stack) == -ESRCH;
		ASSERT_EQ(0, kgc_stack_unregister(&coroutines[i].stack));
	}
	EXPECT_GE(orphans, WATCHED - STRAYS);
}

TEST_F(owned, a_thread_in_a_stack_keeps_its_owner)
{
	for (size_t i = 0; i < WATCHED; i++) {
		enter(&coroutines[i]);
		coroutines[i].at[1] = NULL;
	}
	drop_nodes(self->owners);
	collect_owners(variant->old);
	EXPECT_EQ(WATCHED, count_watched(self->watch));
}

static NOINLINE void chain_stacks(struct nodes *owners)
{
	for (size_t i = WATCHED - 1; i; i--) {
		enter(&coroutines[i]);
		coroutines[i].at[2] = kgc_exchange(&owners->at[i - 1], NULL);
		leave(&coroutines[i]);
	}
}

TEST_F(owned, a_chain_of_stacks_lives_and_dies_as_one)
{
	chain_stacks(self->owners);
	collect_owners(variant->old);
	recycle_heap();
	EXPECT_EQ(WATCHED, count_watched(self->watch));
	EXPECT_TRUE(each_has_its_node(0));
	enter(&coroutines[WATCHED - 1]);
	coroutines[WATCHED - 1].at[2] = NULL;
	leave(&coroutines[WATCHED - 1]);
	collect_owners(true);
	EXPECT_LT(count_watched(self->watch), WATCHED);
}

TEST_F(owned, finalization_keeps_the_stack_whole)
{
	int queue = kgc_queue_create(-1);
	size_t taken = 0;
	void *owner;

	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_EQ(0, kgc_queue_watch(queue, kgc_load(&self->owners->at[i])));
	drop_nodes(self->owners);
	collect_owners(variant->old);
	recycle_heap();
	EXPECT_TRUE(each_has_its_node(0));
	while (kgc_queue_take(queue, &owner, 1) == 1)
		taken++;
	EXPECT_GE(taken, WATCHED - STRAYS);
}

static NOINLINE void empty_into(struct nodes *nodes)
{
	for (size_t i = 0; i < WATCHED; i++) {
		enter(&coroutines[i]);
		kgc_store(&nodes->at[i], coroutines[i].at[0]);
		coroutines[i].at[0] = NULL;
		leave(&coroutines[i]);
	}
}

/* The nodes go from the stacks to an array that the cycle never scans. */
TEST_F(owned, a_stack_may_be_emptied_at_any_step_of_a_cycle)
{
	for (int steps = 0, more = 1; more; steps++) {
		struct stepper stepper;
		struct nodes *nodes;

		scrub_stack();
		stepper_start(&stepper, !variant->old);
		for (int i = 0; i < steps && more; i++)
			more = stepper_next(&stepper);
		nodes = new_nodes(WATCHED);
		empty_into(nodes);
		scrub_stack();
		stepper_finish(&stepper);
		make_garbage(2 * MIB);
		for (size_t i = 0; i < WATCHED; i++)
			ASSERT_TRUE(node_intact(kgc_load(&nodes->at[i]), i));
		give_each_a_node(0);
	}
}

/* Its stack holds it, a buffer and some small numbers, which add up to many false roots. */
struct fiber {
	KGC_REF(struct fiber) next;
	struct frames {
		struct kgc_stack stack;
		void *at[8];
	} *frames;
};

KGC_DEFINE_TYPE(fiber_type, struct fiber, next);

static struct fiber *new_fiber(int queue)
{
	struct fiber *fiber = kgc_new(&fiber_type);
	struct frames *frames = calloc(1, sizeof(*frames));

	CHECK(fiber && frames);
	fiber->frames = frames;
	CHECK(!kgc_stack_register(&frames->stack, frames->at, sizeof(frames->at)));
	CHECK(!kgc_stack_set_owner(&frames->stack, fiber) && !kgc_queue_watch(queue, fiber));
	CHECK(!kgc_stack_enter(&frames->stack));
	frames->at[0] = fiber;
	frames->at[1] = kgc_new_bytes(24);
	CHECK(frames->at[1]);
	for (uintptr_t i = 2; i < ARRAY_SIZE(frames->at); i++)
		frames->at[i] = (void *)i;
	CHECK(!kgc_stack_leave(&frames->stack));
	return fiber;
}

/* Makes @count fibers and keeps one in @period. Returns the most that were dead at once. */
static size_t abandon_fibers(size_t count, size_t period)
{
	int queue = kgc_queue_create(-1);
	struct fiber *kept = NULL, *fiber;
	size_t dead = 0, most = 0;
	void *taken;

	for (size_t i = 1; i <= count; i++) {
		for (; kgc_queue_take(queue, &taken, 1) == 1; dead--) {
			fiber = taken;
			CHECK(!kgc_stack_unregister(&fiber->frames->stack));
			free(fiber->frames);
		}
		fiber = new_fiber(queue);
		if (i % period == 0) {
			kgc_store(&fiber->next, kept);
			kept = fiber;
		} else if (++dead > most) {
			most = dead;
		}
	}
	for (; kept; kept = kgc_load(&kept->next)) {
		CHECK(!kgc_stack_enter(&kept->frames->stack) && kept->frames->at[0] == kept);
		CHECK(!kgc_stack_leave(&kept->frames->stack));
	}
	return most;
}

/* A cycle is due for 4,096 stacks, and six times that can be at some stage of dying. */
TEST(abandoned_stacks_do_not_outrun_the_collector)
{
	make_heap(256 * MIB);
	EXPECT_LT(abandon_fibers(scaled(60000, 6000), SIZE_MAX), 7 * 4096);
}

/* Those that are kept come to hold every page of the heap. */
TEST(a_small_heap_allocates_between_owners)
{
	make_heap(4 * MIB);
	abandon_fibers(scaled(100000, 6000), 50);
	EXPECT_LT(heap_stats().full_cycles, 20);
	EXPECT_LT(cycles_done(), 200);
}

TEST(an_owner_counts_as_external_memory_until_the_stack_goes)
{
	struct node *owner;

	register_all();
	owner = new_node(0);
	for (struct coroutine *each = coroutines; each < coroutines + WATCHED; each++) {
		ASSERT_EQ(0, kgc_stack_set_owner(&each->stack, new_node(1)));
		ASSERT_EQ(0, kgc_stack_set_owner(&each->stack, owner));
		enter(each);
		ASSERT_EQ(0, kgc_stack_move(&each->stack, each->at, 16));
		leave(each);
	}
	EXPECT_EQ(WATCHED * 2 * KIB, heap_stats().bytes_external + own_block()->external);
	ASSERT_EQ(0, kgc_stack_set_owner(&coroutines[0].stack, NULL));
	for (struct coroutine *each = coroutines; each < coroutines + WATCHED; each++)
		ASSERT_EQ(0, kgc_stack_unregister(&each->stack));
	EXPECT_EQ(0, heap_stats().bytes_external + own_block()->external);
}

#define FAR	((uintptr_t)1 << 30)

/* Each stack, once it has moved, has a node, and a base and an index that lead to a buffer. */
static NOINLINE void disguise_buffers(struct coroutine *stacks, struct watch *watch, bool values)
{
	for (size_t i = 0; i < WATCHED; i++) {
		struct coroutine *each = &stacks[i];
		char *buffer = kgc_new_bytes(KIB);

		CHECK(!(values ? kgc_stack_register_values : kgc_stack_register)(&each->stack,
										 each->at, 8));
		enter(each);
		CHECK(!kgc_stack_move(&each->stack, each->at, sizeof(each->at)));
		each->at[0] = (void *)((uintptr_t)buffer + KIB / 2 - FAR);
		each->at[1] = (void *)FAR;
		make_garbage(2 * KIB);
		each->at[2] = new_node(i);
		make_garbage(2 * KIB);
		leave(each);
		kgc_store_weak(&watch->at[i], (struct node *)buffer);
	}
}

/* The second round has the records of the first. */
TEST(only_a_stack_of_values_is_spared_the_search_for_sums)
{
	struct watch *watch;

	make_heap(32 * MIB);
	watch = new_watch();
	for (int values = 1; values >= 0; values--) {
		size_t wrong = 0;

		disguise_buffers(coroutines, watch, values);
		scrub_stack();
		collect_full(1);
		for (size_t i = 0; i < WATCHED; i++)
			wrong += kgc_load_weak(&watch->at[i]) ? values : !values;
		EXPECT_LE(wrong, values ? STRAYS : 0);
		recycle_heap();
		EXPECT_TRUE(each_has_its_node(2));
		for (size_t i = 0; i < WATCHED; i++)
			ASSERT_EQ(0, kgc_stack_unregister(&coroutines[i].stack));
		memset(coroutines, 0, sizeof(coroutines));
	}
}

TEST_HARNESS_MAIN
