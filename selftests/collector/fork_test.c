// SPDX-License-Identifier: GPL-2.0
/*
 * A forked child's copy of the heap, and what a child without one is told.
 */
#include <spawn.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "lib/raw.h"
#include "lib/soak.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/watch.h"

#define LENGTH	scaled(5000, 1000)

static void make_forking_heap(size_t max_bytes)
{
	struct kgc_config config = {
		.max_bytes = max_bytes, .no_idle_trim = true, .fork = KGC_FORK_COPY,
	};

	CHECK(!kgc_init(&config));
}

static bool in_child(int (*run)(void *arg), void *arg)
{
	struct child child;

	run_child(&child, run, arg);
	return child_succeeded(&child);
}

/* One of each thing that a child inherits. */
static struct {
	KGC_ROOT(struct node) list;
	KGC_ROOT(struct nodes) kept;
	KGC_ROOT(struct nodes) doomed;
	KGC_ROOT(char) large;
	struct watch *watch;
	struct node *pinned;
	struct kgc_stack stack;
	struct node *on_stack[1];
	uint32_t hash;
	int queue;
} world;

static NOINLINE void make_world(void)
{
	CHECK(!kgc_root_set(&world.list, new_list(LENGTH, 1)));
	world.hash = kgc_hash(kgc_root_get(&world.list));
	CHECK(!kgc_root_set(&world.large, (char *)memset(kgc_new_aligned_bytes(MIB), 7, MIB)));
	world.watch = new_watch();
	world.pinned = new_node(1);
	CHECK(!kgc_pin(world.watch) && !kgc_pin(world.pinned));
	CHECK(!kgc_root_set(&world.kept, watch_new_nodes(world.watch)));
	CHECK(!kgc_root_set(&world.doomed, watch_new_nodes(new_watch())));
	world.queue = kgc_queue_create(-1);
	for (size_t i = 0; i < WATCHED; i++)
		CHECK(!kgc_queue_watch(world.queue, kgc_load(&kgc_root_get(&world.doomed)->at[i])));
	CHECK(!kgc_stack_register(&world.stack, world.on_stack, sizeof(world.on_stack)));
	CHECK(!kgc_stack_enter(&world.stack));
	world.on_stack[0] = new_node(2);
	CHECK(!kgc_stack_leave(&world.stack));
}

static NOINLINE void check_world(void)
{
	char *large = kgc_root_get(&world.large);

	CHECK(list_intact(kgc_root_get(&world.list), LENGTH));
	CHECK(kgc_hash(kgc_root_get(&world.list)) == world.hash);
	CHECK(large[0] == 7 && large[MIB - 1] == 7);
	CHECK(node_intact(world.pinned, 1) && count_watched(world.watch) == WATCHED);
	CHECK(!kgc_stack_enter(&world.stack) && node_intact(world.on_stack[0], 2));
	CHECK(!kgc_stack_leave(&world.stack));
}

static NOINLINE void destroy_world(void)
{
	size_t finalized = 0;
	void *object;

	memset(kgc_root_get(&world.large), 8, MIB);
	for (struct node *node = kgc_root_get(&world.list); node; node = kgc_load(&node->next))
		node->seal++;
	drop_nodes(kgc_root_get(&world.kept));
	drop_nodes(kgc_root_get(&world.doomed));
	scrub_stack();
	CHECK(!kgc_trim() && count_watched(world.watch) <= STRAYS);
	while (kgc_queue_take(world.queue, &object, 1) == 1)
		finalized++;
	CHECK(finalized >= WATCHED - STRAYS);
}

static int live_in_the_world(void *generations)
{
	check_world();
	make_garbage(2 * MIB);
	collect_minor(2);
	check_world();
	if (generations)
		CHECK(in_child(live_in_the_world, (char *)generations - 1));
	recycle_heap();
	check_world();
	destroy_world();
	return 0;
}

FIXTURE(copy) {
};

FIXTURE_VARIANT(copy) {
	const char *options;
	void (*prepare)(void);
};

static void trim(void)
{
	CHECK(!kgc_trim());
}

/* The list's slots are stale afterwards, and its tables have to be inherited. */
static void move_once(void)
{
	collect_minor(1);
	collect_full(1);
}

FIXTURE_VARIANT_ADD(copy, young) { "", scrub_stack };
FIXTURE_VARIANT_ADD(copy, stale) { "", move_once };
FIXTURE_VARIANT_ADD(copy, trimmed) { "", trim };
FIXTURE_VARIANT_ADD(copy, with_a_minimum) { "min=4M,verify", trim };

FIXTURE_SETUP(copy)
{
	CHECK(!setenv("KGC_OPTIONS", variant->options, 1));
	make_forking_heap(16 * MIB);
	make_world();
	scrub_stack();
	variant->prepare();
}

FIXTURE_TEARDOWN(copy)
{
}

TEST_F(copy, children_and_theirs_have_it_all_and_change_only_their_own)
{
	EXPECT_TRUE(in_child(live_in_the_world, (void *)1));
	check_world();
	recycle_heap();
	check_world();
}

static int wait_for_the_parent(void *ends)
{
	char byte;

	CHECK(read(((int *)ends)[0], &byte, 1) == 1);
	return live_in_the_world(NULL);
}

TEST_F(copy, nothing_that_the_parent_does_later_shows_in_its_children)
{
	struct child children[2];
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	child_start(&children[0], wait_for_the_parent, ends);
	child_start(&children[1], wait_for_the_parent, ends);
	recycle_heap();
	destroy_world();
	recycle_heap();
	ASSERT_EQ(2, write(ends[1], "go", 2));
	for (int i = 0; i < 2; i++) {
		child_wait(&children[i]);
		EXPECT_TRUE(child_succeeded(&children[i]));
	}
}

static int keep_a_local(void *node)
{
	recycle_heap();
	return !node_intact(node, 5);
}

static void *fork_with_a_local(void *unused)
{
	CHECK(in_child(keep_a_local, new_node(5)));
	return NULL;
}

TEST(any_thread_may_fork_even_without_root_and_keeps_its_locals)
{
	pthread_t threads[3];

	make_forking_heap(8 * MIB);
	if (!getuid())
		become_nobody();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(fork_with_a_local, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		join_thread(threads[i]);
}

TEST(it_may_be_asked_for_after_the_heap_was_made)
{
	make_heap(8 * MIB);
	make_forking_heap(0);
	fork_with_a_local(NULL);
}

static int daemonize(void *ends)
{
	struct node *list;
	pid_t parent = getpid();

	make_forking_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	if (fork())
		return 0;
	while (getppid() == parent)
		sched_yield();
	recycle_heap();
	return write(((int *)ends)[1], list_intact(list, LENGTH) ? "y" : "n", 1) != 1;
}

TEST(the_copy_outlives_the_parent)
{
	char verdict = 0;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_TRUE(in_child(daemonize, ends));
	close(ends[1]);
	ASSERT_EQ(1, read(ends[0], &verdict, 1));
	EXPECT_EQ('y', verdict);
}

static int pipes[2][2];

/* The child is the page's last holder, but for the pipe. */
static int lend_a_page_and_leave_it_to_a_child(void *unused)
{
	struct iovec lent = { .iov_len = 1 };
	char byte;

	make_forking_heap(8 * MIB);
	lent.iov_base = memset(kgc_new_bytes(64), 'p', 64);
	if (fork())
		return vmsplice(pipes[0][1], &lent, 1, 0) != 1;
	close(pipes[1][1]);
	CHECK(read(pipes[1][0], &byte, 1) == 1);
	memset(lent.iov_base, 'c', 64);
	return write(pipes[0][1], lent.iov_base, 1) != 1;
}

TEST(a_pipe_of_the_parents_does_not_see_what_the_child_writes)
{
	char seen[3] = "";
	struct child child;
	int status;

	ASSERT_EQ(0, pipe(pipes[0]) || pipe(pipes[1]));
	child_start(&child, lend_a_page_and_leave_it_to_a_child, NULL);
	ASSERT_TRUE(waitpid(child.pid, &status, 0) == child.pid && !status);
	ASSERT_EQ(1, write(pipes[1][1], "", 1));
	/* The end of its output is that of the last process. */
	while (read(child.pipe, seen, 1) > 0)
		;
	ASSERT_EQ(2, read(pipes[0][0], seen, 2));
	EXPECT_STREQ("pc", seen);
}

#define CELLS	64

/* Each store leaves the table whole, so a child must find it so whenever it was forked. */
static void replace_a_cell(struct soaker *soaker)
{
	struct nodes *table = soaker->shared;
	size_t at = soak_pick(soaker, CELLS);
	struct node *node = new_node(at);

	kgc_store(&node->other, new_node(at + 1));
	kgc_store(&table->at[at], node);
}

static int check_cells(void *arg)
{
	struct nodes *table = arg;

	for (int round = 0; round < 2; round++) {
		for (size_t at = 0; at < CELLS; at++) {
			struct node *node = kgc_load(&table->at[at]);

			CHECK(!node || (node_intact(node, at) &&
					node_intact(kgc_load(&node->other), at + 1)));
		}
		collect_minor(1);
		make_garbage(256 * KIB);
		collect_full(round);
	}
	return 0;
}

static int soak_is_over;

static void *keep_forking(void *table)
{
	size_t forks = 0;

	for (; !read_count(&soak_is_over) || forks < env_number("KGC_TEST_FORKS", 3); forks++)
		CHECK(in_child(check_cells, table));
	return NULL;
}

TEST(forks_may_come_at_any_moment_beside_threads_that_write)
{
	struct nodes *table;
	pthread_t forkers[2];

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "verify", 0));
	make_forking_heap(soak_heap_bytes());
	table = new_nodes(CELLS);
	ASSERT_EQ(0, kgc_pin(table));
	for (int i = 0; i < 2; i++)
		forkers[i] = start_thread(keep_forking, table);
	soak_unheld(replace_a_cell, table);
	raise_count(&soak_is_over);
	for (int i = 0; i < 2; i++)
		join_thread(forkers[i]);
}

TEST(a_fork_that_waits_for_a_stopped_thread_holds_no_other_up)
{
	struct hold *hold;
	struct node *node;
	pthread_t forker;

	make_forking_heap(8 * MIB);
	node = new_node(0);
	hold = new_hold(NULL);
	forker = start_thread(fork_with_a_local, NULL);
	wait_for_count(&hold->reached, 1);
	kgc_store(&node->next, new_node(1));
	end_hold(hold);
	join_thread(forker);
}

TEST(spawning_copies_nothing)
{
	uint64_t handshakes;
	int status;
	pid_t pid;

	make_forking_heap(8 * MIB);
	handshakes = heap_stats().handshakes;
	ASSERT_EQ(0, posix_spawnp(&pid, "true", NULL, NULL, (char *[]){ "true", NULL }, environ));
	ASSERT_EQ(pid, waitpid(pid, &status, 0));
	EXPECT_EQ(handshakes, heap_stats().handshakes);
}

static int allocate(void *unused)
{
	return kgc_new_bytes(8) || errno != ENODEV;
}

static int fork_without_descriptors(void *unused)
{
	struct rlimit limit, few;

	make_forking_heap(8 * MIB);
	make_world();
	CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
	few = limit;
	/* The child's pipe takes the last two. */
	for (int i = 0; i < 8; i++)
		few.rlim_cur = dup(STDERR_FILENO) + 3;
	CHECK(!setrlimit(RLIMIT_NOFILE, &few) && in_child(allocate, NULL));
	CHECK(!setrlimit(RLIMIT_NOFILE, &limit));
	check_world();
	return !in_child(live_in_the_world, NULL);
}

TEST(a_child_is_told_why_it_has_no_copy)
{
	struct child child;

	run_child(&child, fork_without_descriptors, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "no copy of the heap"));
	EXPECT_TRUE(child_said(&child, strerror(EMFILE)));
}

static int touch_after_init(void *node)
{
	make_heap(8 * MIB);
	make_garbage(MIB);
	return node_intact(node, 0);
}

static int touch_elsewhere(void *unused)
{
	return *(volatile char *)inaccessible_page();
}

TEST(by_default_a_child_that_touches_an_object_learns_of_the_option)
{
	struct child child;

	make_heap(8 * MIB);
	run_child(&child, touch_after_init, new_node(0));
	EXPECT_EQ(SIGSEGV, child.signal);
	EXPECT_TRUE(child_said(&child, "fork=copy"));
	run_child(&child, touch_elsewhere, NULL);
	EXPECT_EQ(SIGSEGV, child.signal);
	EXPECT_STREQ("", child.errors);
}

TEST_HARNESS_MAIN
