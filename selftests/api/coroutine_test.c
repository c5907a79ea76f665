// SPDX-License-Identifier: GPL-2.0
/*
 * Registered stacks: those of coroutines, and a VM's value stack.
 */
#include <ucontext.h>

#include "lib/raw.h"
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

struct value_stack {
	struct kgc_stack stack;
	struct node *at[WATCHED];
};

static struct value_stack *new_value_stack(void)
{
	struct value_stack *values = calloc(1, sizeof(*values));

	CHECK(values && !kgc_stack_register(&values->stack, values->at, sizeof(values->at)));
	return values;
}

FIXTURE(values) {
	struct value_stack *values;
	struct watch *watch;
};

/* The stack is entered, and nothing else keeps its nodes. */
FIXTURE_SETUP(values)
{
	struct nodes *nodes;

	make_heap(16 * MIB);
	self->values = new_value_stack();
	self->watch = new_watch();
	CHECK(!kgc_pin(self->watch) && !kgc_stack_enter(&self->values->stack));
	nodes = watch_new_nodes(self->watch);
	for (size_t i = 0; i < WATCHED; i++)
		self->values->at[i] = kgc_load(&nodes->at[i]);
	drop_nodes(nodes);
}

FIXTURE_TEARDOWN(values)
{
}

static bool all_in_place(struct value_stack *values, struct watch *watch)
{
	for (size_t i = 0; i < WATCHED; i++)
		if (kgc_load_weak(&watch->at[i]) != values->at[i])
			return false;
	return count_watched(watch) == WATCHED;
}

TEST_F(values, an_entered_stack_keeps_objects_in_place)
{
	promote_all();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_TRUE(all_in_place(self->values, self->watch));
}

TEST_F(values, so_does_one_that_no_thread_has_entered)
{
	ASSERT_EQ(0, kgc_stack_leave(&self->values->stack));
	promote_all();
	ASSERT_EQ(0, kgc_trim());
	ASSERT_EQ(0, kgc_stack_enter(&self->values->stack));
	EXPECT_TRUE(all_in_place(self->values, self->watch));
}

static void *enter_and_exit(void *stack)
{
	CHECK(!kgc_stack_enter(stack));
	return NULL;
}

TEST_F(values, so_does_one_whose_thread_has_exited)
{
	ASSERT_EQ(0, kgc_stack_leave(&self->values->stack));
	join_thread(start_thread(enter_and_exit, &self->values->stack));
	collect_full(2);
	EXPECT_TRUE(all_in_place(self->values, self->watch));
}

TEST_F(values, only_the_used_part_counts)
{
	struct node **at = self->values->at;

	kgc_stack_set_used(&self->values->stack, at + WATCHED / 4, at + WATCHED / 2);
	collect_full(1);
	EXPECT_LE(count_watched(self->watch), WATCHED / 4 + STRAYS);
	for (size_t i = WATCHED / 4; i < WATCHED / 2; i++)
		ASSERT_EQ(at[i], kgc_load_weak(&self->watch->at[i]));
}

TEST_F(values, an_unregistered_stack_keeps_nothing)
{
	ASSERT_EQ(0, kgc_stack_unregister(&self->values->stack));
	collect_full(1);
	EXPECT_LE(count_watched(self->watch), STRAYS);
	EXPECT_EQ(-ENOENT, kgc_stack_enter(&self->values->stack));
	EXPECT_EQ(-ENOENT, kgc_stack_leave(&self->values->stack));
	EXPECT_EQ(-ENOENT, kgc_stack_unregister(&self->values->stack));
}

TEST_F(values, a_thread_can_be_in_hundreds)
{
	struct value_stack *stacks[WATCHED];

	for (size_t i = 0; i < WATCHED; i++) {
		stacks[i] = new_value_stack();
		ASSERT_EQ(0, kgc_stack_enter(&stacks[i]->stack));
	}
	/* They are entered once, so later cycles must find them through the thread. */
	collect_minor(4);
	for (size_t i = 0; i < WATCHED; i++)
		stacks[i]->at[0] = new_node(i);
	for (size_t i = 0; i < WATCHED; i += 2)
		ASSERT_EQ(0, kgc_stack_leave(&stacks[i]->stack));
	scrub_stack();
	recycle_heap();
	for (size_t i = 1; i < WATCHED; i += 2) {
		ASSERT_TRUE(node_intact(stacks[i]->at[0], i));
		ASSERT_EQ(0, kgc_stack_leave(&stacks[i]->stack));
		ASSERT_EQ(-ENOENT, kgc_stack_leave(&stacks[i - 1]->stack));
	}
}

TEST_F(values, a_stack_can_move_to_other_memory)
{
	struct value_stack *values = self->values, *larger = calloc(2, sizeof(*larger));

	memcpy(larger->at, values->at, sizeof(values->at));
	EXPECT_EQ(-EINVAL, kgc_stack_move(&values->stack, larger->at, 0));
	ASSERT_EQ(0, kgc_stack_move(&values->stack, larger->at, 2 * sizeof(values->at)));
	memset(values->at, 0, sizeof(values->at));
	ASSERT_EQ(0, kgc_stack_leave(&values->stack));
	recycle_heap();
	ASSERT_EQ(0, kgc_stack_enter(&values->stack));
	EXPECT_TRUE(all_in_place(larger, self->watch));
}

/* What a stack holds cannot move, so in a small heap the stacks must hold little. */
#define POOL	8
#define TRADED	4

static bool claimed[POOL];

static size_t claim_any(struct soaker *soaker)
{
	size_t index;

	do {
		index = soak_pick(soaker, POOL);
	} while (__atomic_test_and_set(&claimed[index], __ATOMIC_ACQUIRE));
	return index;
}

static void release(size_t index)
{
	__atomic_clear(&claimed[index], __ATOMIC_RELEASE);
}

static struct value_stack *value_stacks[POOL];

/* With no barrier, a node may go from a stack that is not scanned yet to one that is. */
static void swap_between_stacks(struct soaker *soaker)
{
	size_t indexes[2] = { claim_any(soaker), claim_any(soaker) };
	size_t at = soak_pick(soaker, TRADED);
	struct value_stack *a = value_stacks[indexes[0]];
	struct value_stack *b = value_stacks[indexes[1]];
	struct node *node;

	CHECK(!kgc_stack_enter(&a->stack) && !kgc_stack_enter(&b->stack));
	node = a->at[at] && soak_pick(soaker, 256) ? a->at[at] : new_node(at);
	CHECK(node_intact(node, at) && !node_moved(node));
	a->at[at] = b->at[at];
	b->at[at] = node;
	CHECK(!kgc_stack_leave(&a->stack) && !kgc_stack_leave(&b->stack));
	release(indexes[0]);
	release(indexes[1]);
}

TEST(value_stacks_trade_objects_in_every_phase)
{
	make_heap(soak_heap_bytes());
	for (size_t i = 0; i < POOL; i++)
		value_stacks[i] = new_value_stack();
	soak(swap_between_stacks, new_node(0));
}

/* musl declares swapcontext() and its kin, but does not define them. */
#ifdef __GLIBC__

#define COROUTINE_BYTES	(32 * KIB)
#define LOCAL_NODES	20

struct coroutine {
	struct kgc_stack stack;
	ucontext_t *caller;
	int last_thread;
	uint64_t migrations;

	/* Registered together, since the context has the registers while it is suspended. */
	struct {
		ucontext_t context;
		char frames[COROUTINE_BYTES];
	} scanned;
};

static struct coroutine coroutines[POOL];

/* It may be in another thread after each of these. */
static __always_inline void yield(struct coroutine *self)
{
	CHECK(!swapcontext(&self->scanned.context, self->caller));
	CHECK(kgc__self == own_block());
}

/* The helpers are inlined here, where a compiler is tempted to keep a thread's address. */
static void run_coroutine(int index)
{
	struct coroutine *self = &coroutines[index];

	for (;;) {
		struct node *head = NULL;

		for (uint64_t id = LOCAL_NODES; id--;) {
			struct node *node = new_node(id);

			kgc_store(&node->next, head);
			head = node;
			yield(self);
		}
		for (uint64_t id = 0; id < LOCAL_NODES; id++) {
			struct node *next = kgc_load(&head->next);

			CHECK(node_intact(head, id));
			kgc_store(&head->next, NULL);
			yield(self);
			head = next;
		}
	}
}

static void resume_any(struct soaker *soaker)
{
	size_t index = claim_any(soaker);
	struct coroutine *coroutine = &coroutines[index];
	ucontext_t caller;

	coroutine->caller = &caller;
	coroutine->migrations += coroutine->last_thread != soaker->index;
	coroutine->last_thread = soaker->index;
	CHECK(!kgc_stack_enter(&coroutine->stack));
	CHECK(!swapcontext(&caller, &coroutine->scanned.context));
	CHECK(!kgc_stack_leave(&coroutine->stack));
	release(index);
}

static void make_coroutine(int index, void (*run)(int index))
{
	struct coroutine *coroutine = &coroutines[index];
	ucontext_t *context = &coroutine->scanned.context;

	CHECK(!kgc_stack_register(&coroutine->stack, &coroutine->scanned,
				  sizeof(coroutine->scanned)));
	CHECK(!getcontext(context));
	context->uc_stack.ss_sp = coroutine->scanned.frames;
	context->uc_stack.ss_size = COROUTINE_BYTES;
	makecontext(context, (void (*)(void))run, 1, index);
}

TEST(coroutines_move_between_threads_in_every_phase)
{
	uint64_t migrations = 0;

	make_heap(soak_heap_bytes());
	for (int i = 0; i < POOL; i++)
		make_coroutine(i, run_coroutine);
	soak(resume_any, new_node(0));
	for (int i = 0; i < POOL; i++)
		migrations += coroutines[i].migrations;
	EXPECT_GT(migrations, POOL);
}

static void collect_in_coroutine(int index)
{
	struct node *list = new_list(100, 1);

	recycle_heap();
	CHECK(list_intact(list, 100));
	yield(&coroutines[index]);
}

TEST(a_thread_keeps_its_own_locals_while_it_runs_a_coroutine)
{
	struct soaker soaker = { 0 };
	struct node *volatile list;

	make_heap(16 * MIB);
	for (int i = 0; i < POOL; i++)
		make_coroutine(i, collect_in_coroutine);
	list = new_list(100, 1);
	resume_any(&soaker);
	EXPECT_TRUE(list_intact(list, 100));
}

static int in_handler, recycled;

static void wait_in_handler(int number)
{
	raise_count(&in_handler);
	wait_for_count(&recycled, 1);
}

static void *recycle_during_handler(void *unused)
{
	wait_for_count(&in_handler, 1);
	recycle_heap();
	raise_count(&recycled);
	return NULL;
}

/* The used part is as a runtime leaves it at a switch, and says nothing of later frames. */
static void take_signal_in_coroutine(int index)
{
	struct coroutine *self = &coroutines[index];
	struct node *volatile nodes[WATCHED];

	kgc_stack_set_used(&self->stack, self->scanned.frames, self->scanned.frames);
	for (size_t i = 0; i < WATCHED; i++)
		nodes[i] = new_node(i);
	CHECK(!raise(SIGUSR1));
	for (size_t i = 0; i < WATCHED; i++)
		CHECK(node_intact(nodes[i], i));
	yield(self);
}

TEST(a_coroutine_keeps_its_locals_under_a_handler_on_a_signal_stack)
{
	struct sigaction action = { .sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = malloc(256 * KIB), .ss_size = 256 * KIB };
	struct soaker soaker = { 0 };
	pthread_t thread;

	make_heap(16 * MIB);
	ASSERT_EQ(0, sigaltstack(&stack, NULL));
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	for (int i = 0; i < POOL; i++)
		make_coroutine(i, take_signal_in_coroutine);
	thread = start_thread(recycle_during_handler, NULL);
	resume_any(&soaker);
	join_thread(thread);
	EXPECT_GT(heap_stats().full_cycles, 0);
}

#endif /* __GLIBC__ */

TEST_HARNESS_MAIN
