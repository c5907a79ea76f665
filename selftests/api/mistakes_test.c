// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_OPTIONS=stress and verify find a program's mistakes, and only those.
 */
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/values.h"
#include "lib/watch.h"

static void make_heap_with(const char *options)
{
	CHECK(!setenv("KGC_OPTIONS", options, 1));
	make_heap(soak_heap_bytes());
}

static struct node *global;

/* The node is alive, through the holder, but nothing holds it in place. */
static NOINLINE void set_global(struct node *holder)
{
	global = new_node(7);
	kgc_store(&holder->next, global);
}

static int use_global(void *pin)
{
	struct node *holder;

	make_heap_with("stress=5");
	holder = new_node(0);
	set_global(holder);
	if (pin)
		CHECK(!kgc_pin(global));
	scrub_stack();
	for (int i = 0; i < 10; i++)
		new_node(i);
	CHECK(node_intact(global, 7));
	return global != kgc_load(&holder->next);
}

TEST(stress_faults_on_an_unpinned_global_and_says_why)
{
	struct child child;

	run_child(&child, use_global, NULL);
	EXPECT_EQ(SIGBUS, child.signal);
	EXPECT_TRUE(child_said(&child, "has moved"));
	run_child(&child, use_global, "pinned");
	EXPECT_TRUE(child_succeeded(&child));
}

static void take_fault(int number, siginfo_t *info, void *context)
{
}

TEST(stress_leaves_the_programs_own_handler_as_it_is)
{
	struct sigaction action = { .sa_sigaction = take_fault, .sa_flags = SA_SIGINFO };

	ASSERT_EQ(0, sigaction(SIGBUS, &action, NULL));
	make_heap_with("stress");
	ASSERT_EQ(0, sigaction(SIGBUS, NULL, &action));
	EXPECT_TRUE(action.sa_sigaction == take_fault);
	EXPECT_TRUE(action.sa_flags & SA_SIGINFO);
}

TEST(stress_runs_a_cycle_every_few_allocations)
{
	uint64_t before;

	make_heap_with("stress=10");
	before = cycles_done();
	for (int i = 0; i < 100; i++)
		new_node(i);
	EXPECT_GE(cycles_done() - before, 9);
	EXPECT_LE(cycles_done() - before, 20);
}

TEST(stress_moves_young_and_old_objects)
{
	const size_t length = 40;
	struct node *list;

	make_heap_with("stress=10");
	list = new_list(length, 0);
	for (int round = 0; round < 3; round++) {
		uint64_t fulls = heap_stats().full_cycles;

		scrub_stack();
		while (heap_stats().full_cycles == fulls)
			new_node(0);
		ASSERT_GE(list_moved(list), length - STRAYS);
	}
	EXPECT_TRUE(list_intact(list, length));
}

/* Pins the values that end at every fourth page's end, drops the rest, and returns how many. */
static NOINLINE size_t keep_ends_of_pages(struct values *values, size_t bytes)
{
	size_t kept = 0;

	for (size_t i = 0; i < values->count; i++) {
		char *value = kgc_load(&values->at[i]);

		if ((uintptr_t)(value + bytes) % (4 * getpagesize())) {
			kgc_store(&values->at[i], NULL);
		} else {
			CHECK(!kgc_pin(value));
			kept++;
		}
	}
	return kept;
}

/* libkgc's collector has no view of its own, and so would fault where the program does. */
TEST(stress_keeps_the_collector_out_of_the_pages_that_it_has_punched)
{
	const size_t bytes = 32 - KGC_HEADER_BYTES;
	struct values *values;

	CHECK(!setenv("KGC_OPTIONS", "stress=1000000000", 1));
	make_heap(32 * MIB);
	values = new_values(2048, bytes, bytes);
	collect_full(1);
	ASSERT_GT(keep_ends_of_pages(values, bytes), 0);
	scrub_stack();
	collect_full(3);
	EXPECT_GT(check_values(values), 0);
}

struct forgetful {
	KGC_REF(struct node) listed;
	KGC_REF(struct node) forgotten;
	long number;
};

KGC_DEFINE_TYPE(forgetful_type, struct forgetful, listed);

static void leave_out_a_slot(struct forgetful *holder)
{
	kgc_store(&holder->forgotten, new_node(0));
}

static void store_an_interior_pointer(struct forgetful *holder)
{
	kgc_store(&holder->listed, (struct node *)&new_node(0)->id);
}

static void write_a_plain_pointer(struct forgetful *holder)
{
	struct node *node = new_node(0);

	memcpy((void *)&holder->listed, &node, sizeof(node));
}

/* The copy dirties no card, so minor cycles free or move the node. */
static void memcpy_a_slot_to_an_old_object(struct forgetful *holder)
{
	struct node *source;

	promote_all();
	collect_minor(2);
	source = new_node(0);
	kgc_store(&source->next, new_node(1));
	memcpy((void *)&holder->listed, &source->next, sizeof(source->next));
}

FIXTURE(verify) {
};

FIXTURE_VARIANT(verify) {
	void (*make_mistake)(struct forgetful *holder);
	const char *where;
};

FIXTURE_VARIANT_ADD(verify, slot_left_out) { leave_out_a_slot, "offset 8 " };
FIXTURE_VARIANT_ADD(verify, interior_pointer) { store_an_interior_pointer, "offset 0 " };
FIXTURE_VARIANT_ADD(verify, plain_pointer) { write_a_plain_pointer, "offset 0 " };
FIXTURE_VARIANT_ADD(verify, memcpy) { memcpy_a_slot_to_an_old_object, "offset 0 " };

FIXTURE_SETUP(verify)
{
}

FIXTURE_TEARDOWN(verify)
{
}

static int collect_after_mistake(void *arg)
{
	void (*make_mistake)(struct forgetful *holder) = arg;
	struct forgetful *holder;

	make_heap_with("verify");
	holder = kgc_new(&forgetful_type);
	CHECK(!kgc_pin(holder));
	make_mistake(holder);
	return kgc_collect() != -EUCLEAN;
}

TEST_F(verify, names_the_type_and_the_offset)
{
	struct child child;

	run_child(&child, collect_after_mistake, variant->make_mistake);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "\"struct forgetful\""));
	EXPECT_TRUE(child_said(&child, variant->where));
}

/* Makes objects of both generations point at each other, strongly and weakly. */
static void rewire(struct soaker *soaker)
{
	struct watch *watch = soaker->shared;
	size_t from = soak_pick(soaker, WATCHED), to = soak_pick(soaker, WATCHED);
	struct node *node = kgc_load_weak(&watch->at[from]) ?: new_node(from);

	CHECK(node_intact(node, from));
	kgc_store_weak(&watch->at[from], node);
	kgc_store(&node->next, kgc_load_weak(&watch->at[to]));
	kgc_store(&node->other, new_node(kgc_hash(node)));
}

TEST(verify_finds_nothing_in_a_correct_program_in_any_phase)
{
	make_heap_with("verify");
	soak(rewire, new_watch());
	EXPECT_EQ(0, kgc_collect());
}

TEST_HARNESS_MAIN
