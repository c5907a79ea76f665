// SPDX-License-Identifier: GPL-2.0
/*
 * One heap for several processes. abandon_test kills a member at each instruction of each
 * helper, and cache_workers_test kills the workers of a server.
 */
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/access.h"
#include "lib/cgroup.h"
#include "lib/module.h"
#include "lib/raw.h"
#include "lib/test.h"
#include "lib/watch.h"

#define LENGTH		1000
#define MEMBERS		4

/* What the members of a case have in common. It is pinned before they are forked. */
struct board {
	KGC_REF(struct node) list;
	KGC_REF(struct watch) watch;
	KGC_WEAK(struct node) weak;
	uint64_t hash;
	int ready;
	int go;
	pthread_mutex_t lock;
};

KGC_DEFINE_TYPE(board_type, struct board, list, watch, weak);

static struct board *board;

static void make_shared_heap(size_t min_bytes)
{
	const struct kgc_config config = {
		.max_bytes = 32 * MIB, .min_bytes = min_bytes, .no_idle_trim = true,
		.fork = KGC_FORK_SHARE,
	};

	CHECK(!setenv("KGC_OPTIONS", "verify", 1) && !kgc_init(&config));
	board = kgc_new(&board_type);
	CHECK(board && !kgc_pin(board));
}

static bool ends_well(struct child *child)
{
	child_wait(child);
	return child_succeeded(child);
}

static bool is_killed(struct child *child)
{
	kill(child->pid, SIGKILL);
	child_wait(child);
	return child->signal == SIGKILL || (child_succeeded(child), false);
}

FIXTURE(shared) {
};

/* A heap that has huge pages maps all of its pages in another way. */
FIXTURE_VARIANT(shared) {
	size_t min_bytes;
};

FIXTURE_VARIANT_ADD(shared, small_pages) { 0 };
FIXTURE_VARIANT_ADD(shared, huge_pages) { 4 * MIB };

FIXTURE_SETUP(shared)
{
	SKIP_IF_NATIVE("shared heaps");
	make_shared_heap(variant->min_bytes);
}

FIXTURE_TEARDOWN(shared)
{
}

static int leave_a_list(void *unused)
{
	struct node *list = new_list(LENGTH, 2);

	CHECK(heap_stats().members == 2);
	kgc_store(&board->list, list);
	kgc_store_weak(&board->weak, list_at(list, LENGTH / 2));
	board->hash = kgc_hash(list_at(list, LENGTH / 2));
	kgc_store(&kgc_heap_root()->object, new_list(LENGTH, 2));
	return 0;
}

TEST_F(shared, objects_outlive_the_member_that_made_them)
{
	struct child child;

	run_child(&child, leave_a_list, NULL);
	ASSERT_TRUE(child_succeeded(&child));
	recycle_heap();
	EXPECT_EQ(1, heap_stats().members);
	EXPECT_TRUE(list_intact(kgc_load(&board->list), LENGTH));
	EXPECT_GT(list_moved(kgc_load(&board->list)), LENGTH / 2);
	EXPECT_EQ(list_at(kgc_load(&board->list), LENGTH / 2), kgc_load_weak(&board->weak));
	EXPECT_EQ(board->hash, kgc_hash(kgc_load_weak(&board->weak)));
	EXPECT_TRUE(list_intact(kgc_load(&kgc_heap_root()->object), LENGTH));
}

/* Each node's number is the length of the list behind it. */
static void push_node(void)
{
	struct node *head, *node;

	do {
		head = kgc_load(&board->list);
		node = new_node(head ? head->id + 1 : 0);
		kgc_store(&node->next, head);
	} while (!kgc_cas(&board->list, head, node));
}

static size_t count_pushed(void)
{
	struct node *node = kgc_load(&board->list);
	size_t count = node ? node->id + 1 : 0;

	for (size_t id = count; id--; node = kgc_load(&node->next))
		CHECK(node && node_intact(node, id));
	return count;
}

static size_t pushes(void)
{
	return scaled(20000, 2000);
}

static int push_nodes(void *unused)
{
	for (size_t i = 0; i < pushes(); i++) {
		push_node();
		make_garbage(256);
	}
	return 0;
}

TEST_F(shared, members_swap_one_slot_while_cycles_run)
{
	struct child children[MEMBERS];
	struct collector collector;

	collector_start(&collector, 3);
	for (int i = 0; i < MEMBERS; i++)
		child_start(&children[i], push_nodes, NULL);
	for (int i = 0; i < MEMBERS; i++)
		EXPECT_TRUE(ends_well(&children[i]));
	collector_stop(&collector);
	EXPECT_EQ(MEMBERS * pushes(), count_pushed());
}

static void *push_for_ever(void *unused)
{
	for (;;) {
		push_node();
		make_garbage(16 * KIB);
	}
	return NULL;
}

static int push_in_two_threads(void *unused)
{
	start_thread(push_for_ever, NULL);
	return !push_for_ever(NULL);
}

/* Some die before they have attached, and others at any point of a cycle. */
TEST_F(shared, members_are_killed_at_random_while_cycles_run)
{
	struct collector collector;
	struct child child;
	uint64_t random = 1;

	collector_start(&collector, 3);
	for (size_t i = 0; i < scaled(100, 15) || !count_pushed(); i++) {
		child_start(&child, push_in_two_threads, NULL);
		usleep(next_random(&random) % scaled(20000, 200000));
		ASSERT_TRUE(is_killed(&child));
	}
	collector_stop(&collector);
	recycle_heap();
	EXPECT_GT(count_pushed(), 0);
	EXPECT_EQ(1, heap_stats().members);
	EXPECT_EQ(1, heap_stats().threads);
	EXPECT_EQ(1, heap_stats().pins);
}

static KGC_ROOT(struct node) roots[WATCHED];
static struct node *parked[WATCHED];
static struct kgc_stack range;

/* A quarter each by pins, roots, a registered range, and a queue. */
static NOINLINE void hold_watched_nodes(void)
{
	struct nodes *nodes = watch_new_nodes(kgc_load(&board->watch));
	int queue = kgc_queue_create(-1);

	CHECK(!kgc_stack_register(&range, parked, sizeof(parked)) && !kgc_stack_enter(&range));
	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = kgc_load(&nodes->at[i]);

		if (i % 4 == 0)
			CHECK(!kgc_pin(node));
		else if (i % 4 == 1)
			CHECK(!kgc_root_set(&roots[i], node));
		else if (i % 4 == 2)
			parked[i] = node;
		else
			CHECK(!kgc_queue_watch(queue, node));
	}
	CHECK(!kgc_stack_leave(&range));
	drop_nodes(nodes);
}

static void by_signal(void)
{
	raise(SIGKILL);
}

static void by_crash(void)
{
	raise(SIGSEGV);
}

static void by_exec(void)
{
	execl("/bin/sleep", "sleep", "1000", NULL);
}

/* The others' new objects may come to lie in the pages that it has left mapped. */
static void by_unmapping(void)
{
	struct kgc_ioc_segments segments = { .size = sizeof(segments) };
	uint64_t *ends = (uint64_t *)segments.out_ends;

	catch_access_faults();
	CHECK(!raw_ioctl(kgc__fd(), KGC_IOC_SEGMENTS, &segments));
	CHECK(!munmap((void *)(uintptr_t)ends[0], ends[1] - ends[0]));
	while (peek((uintptr_t)&board->go))
		usleep(1000);
	raise(SIGSTOP);
}

FIXTURE(death) {
};

FIXTURE_VARIANT(death) {
	void (*leave)(void);
	int signal;	/* that it then ends by, if it is killed */
};

FIXTURE_VARIANT_ADD(death, signal) { by_signal, SIGKILL };
FIXTURE_VARIANT_ADD(death, crash) { by_crash, SIGSEGV };
FIXTURE_VARIANT_ADD(death, exec) { by_exec, SIGKILL };
FIXTURE_VARIANT_ADD(death, unmapping) { by_unmapping, SIGKILL };

FIXTURE_SETUP(death)
{
	SKIP_IF_NATIVE("shared heaps");
	make_shared_heap(0);
}

FIXTURE_TEARDOWN(death)
{
}

static int hold_and_leave(void *leave)
{
	hold_watched_nodes();
	CHECK(!kgc_external(100 * MIB));
	raise_count(&board->ready);
	wait_for_count(&board->go, 1);
	((void (*)(void))leave)();
	return 1;
}

TEST_F(death, releases_all_that_the_member_held)
{
	struct child child;

	kgc_store(&board->watch, new_watch());
	child_start(&child, hold_and_leave, variant->leave);
	wait_for_count(&board->ready, 1);
	recycle_heap();
	EXPECT_GE(count_watched(kgc_load(&board->watch)), WATCHED / 4 * 3);
	EXPECT_GE(surviving_nodes(), WATCHED);
	raise_count(&board->go);
	while (heap_stats().pins > 1 || heap_stats().bytes_external)
		usleep(1000);
	EXPECT_LE(surviving_nodes(), STRAYS);
	EXPECT_EQ(1, heap_stats().members);
	EXPECT_EQ(1, heap_stats().threads);
	if (variant->leave == by_unmapping)
		ASSERT_EQ(child.pid, waitpid(child.pid, NULL, WUNTRACED));
	kill(child.pid, SIGKILL);
	child_wait(&child);
	EXPECT_EQ(variant->signal, child.signal);
}

static void check_held_nodes(void)
{
	struct watch *watch = kgc_load(&board->watch);

	CHECK(!kgc_stack_enter(&range));
	for (size_t i = 0; i < WATCHED; i += 4) {
		CHECK(node_intact(kgc_load_weak(&watch->at[i]), i));
		CHECK(node_intact(kgc_root_get(&roots[i + 1]), i + 1));
		CHECK(node_intact(parked[i + 2], i + 2));
	}
	CHECK(!kgc_stack_leave(&range));
}

static int outlive_the_creator(void *list)
{
	pid_t creator = board->hash;

	while (getppid() == creator)
		usleep(1000);
	recycle_heap();
	check_held_nodes();
	CHECK(list_intact(list, LENGTH) && heap_stats().members == 1);
	CHECK(list_intact(kgc_load(&kgc_heap_root()->object), LENGTH));
	fputs("all is there\n", stderr);
	return 0;
}

static int create_fork_and_die(void *unused)
{
	struct node *list;

	make_shared_heap(0);
	board->hash = getpid();
	kgc_store(&board->watch, new_watch());
	hold_watched_nodes();
	kgc_store(&kgc_heap_root()->object, new_list(LENGTH, 1));
	list = new_list(LENGTH, 1);
	if (!fork())
		_exit(outlive_the_creator(list));
	return raise(SIGKILL);
}

TEST(the_heap_outlives_its_creator_and_ends_with_the_last_member)
{
	struct child child;

	SKIP_IF_NATIVE("shared heaps");
	run_child(&child, create_fork_and_die, NULL);
	EXPECT_TRUE(child_said(&child, "all is there"));
	if (is_guest())
		wait_for_module_unused();
}

static int change_the_roots(void *unused)
{
	for (size_t i = 0; i < WATCHED; i++)
		CHECK(!kgc_root_set(&roots[i], new_node(WATCHED + i)));
	CHECK(!kgc_stack_unregister(&range));
	recycle_heap();
	for (size_t i = 0; i < WATCHED; i++)
		CHECK(node_intact(kgc_root_get(&roots[i]), WATCHED + i));
	return 0;
}

TEST_F(shared, roots_and_ranges_are_private_like_other_variables)
{
	struct child child;

	kgc_store(&board->watch, new_watch());
	hold_watched_nodes();
	run_child(&child, change_the_roots, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	recycle_heap();
	check_held_nodes();
	EXPECT_EQ(NULL, kgc_root_get(&roots[0]));
}

static int lock_and_wait(void *unused)
{
	CHECK(!pthread_mutex_lock(&board->lock));
	raise_count(&board->ready);
	return pause();
}

static void *kill_once_contended(void *child)
{
	const int *futex = (const int *)&board->lock;

	/* Both C libraries set the sign bit of one of the first two words for a waiter. */
	while (__atomic_load_n(&futex[0], __ATOMIC_RELAXED) >= 0 &&
	       __atomic_load_n(&futex[1], __ATOMIC_RELAXED) >= 0)
		usleep(1000);
	CHECK(is_killed(child));
	return NULL;
}

TEST_F(shared, a_robust_mutex_wakes_its_waiter_when_the_holder_dies)
{
	pthread_mutexattr_t robust;
	struct child child;
	pthread_t killer;

	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&board->lock, &robust);
	child_start(&child, lock_and_wait, NULL);
	wait_for_count(&board->ready, 1);
	recycle_heap();
	killer = start_thread(kill_once_contended, &child);
	EXPECT_EQ(EOWNERDEAD, pthread_mutex_lock(&board->lock));
	join_thread(killer);
}

static int stop_inside_a_helper(void *unused)
{
	kgc_poll();
	own_block()->busy = KGC_BUSY;
	return raise(SIGSTOP);
}

static int stop_outside(void *unused)
{
	struct node *list = new_list(LENGTH, 1);

	raise(SIGSTOP);
	return !list_intact(list, LENGTH);
}

static void start_stopped(struct child *child, int (*run)(void *arg))
{
	child_start(child, run, NULL);
	CHECK(waitpid(child->pid, NULL, WUNTRACED) == child->pid);
}

TEST_F(shared, cycles_go_on_beside_a_stopped_member)
{
	struct child child;

	start_stopped(&child, stop_outside);
	recycle_heap();
	kill(child.pid, SIGCONT);
	EXPECT_TRUE(ends_well(&child));
}

static void *collect_once(void *unused)
{
	collect_full(1);
	return NULL;
}

/* The cycle waits for that member until it dies. */
TEST_F(shared, a_member_that_is_stopped_in_a_helper_delays_no_other)
{
	struct child child;
	pthread_t waiter;

	start_stopped(&child, stop_inside_a_helper);
	waiter = start_thread(collect_once, NULL);
	push_nodes(NULL);
	EXPECT_EQ(0, cycles_done());
	EXPECT_TRUE(is_killed(&child));
	join_thread(waiter);
	EXPECT_EQ(pushes(), count_pushed());
}

static NOINLINE int grant_membership(void)
{
	struct kgc_ioc_fork arg = { .size = sizeof(arg) };
	struct node *list = new_list(LENGTH, 1);

	CHECK(!raw_ioctl(kgc__fd(), KGC_IOC_FORK, &arg));
	kgc_keep_alive(list);
	return arg.out_fd;
}

static void *grant_in_thread(void *fd)
{
	*(int *)fd = grant_membership();
	return NULL;
}

TEST_F(shared, a_child_that_has_yet_to_attach_keeps_its_locals_and_no_cycle_waiting)
{
	size_t before = surviving_bytes();
	int fd;

	join_thread(start_thread(grant_in_thread, &fd));
	/* Counting the nodes would leave their addresses in this thread's registers. */
	EXPECT_GE(surviving_bytes(), before + LENGTH * sizeof(struct node));
	close(fd);
	while (heap_stats().pins > 1)
		usleep(1000);
	EXPECT_LT(surviving_nodes(), LENGTH);
	EXPECT_EQ(1, heap_stats().members);
}

/* A raw clone runs no handlers, so it has only the descriptor, as if that had been sent to it. */
TEST_F(shared, a_descriptor_gives_no_access)
{
	int status, fd = kgc__fd();

	if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
		_exit(RAW_CALL(fd, KGC_IOC_FORK, kgc_ioc_fork) != EPERM ||
		      RAW_CALL(fd, KGC_IOC_INHERIT, kgc_ioc_plain) != EINVAL ||
		      RAW_CALL(fd, KGC_IOC_ANCHOR, kgc_ioc_object) != EPERM ||
		      mmap(NULL, 4 * KIB, PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED ||
		      errno != EPERM);
	ASSERT_GT(wait(&status), 0);
	EXPECT_EQ(0, status);
}

TEST_F(shared, the_anchor_is_set_once_and_only_to_an_object)
{
	EXPECT_EQ(EINVAL, RAW_CALL(kgc__fd(), KGC_IOC_ANCHOR, kgc_ioc_object, .address = 8));
	kgc_store(&kgc_heap_root()->object, new_node(1));
	EXPECT_EQ(0, RAW_CALL(kgc__fd(), KGC_IOC_ANCHOR, kgc_ioc_object,
			      .address = (uintptr_t)board));
	recycle_heap();
	EXPECT_TRUE(node_intact(kgc_load(&kgc_heap_root()->object), 1));
}

static int wait_to_be_killed(void *unused)
{
	raise_count(&board->ready);
	return pause();
}

TEST_F(shared, fdinfo_lists_the_members)
{
	char path[64], expected[64], text[4096] = "";
	struct child child;
	FILE *output;

	child_start(&child, wait_to_be_killed, NULL);
	wait_for_count(&board->ready, 1);
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", kgc__fd());
	output = fopen(path, "r");
	ASSERT_GT(fread(text, 1, sizeof(text) - 1, output), 0);
	snprintf(expected, sizeof(expected), "kgc-member_pids:\t%d %d\n", getpid(), child.pid);
	EXPECT_NE(NULL, strstr(text, expected));
	fclose(output);
	EXPECT_TRUE(is_killed(&child));
}

TEST(members_have_a_limit)
{
	const struct rlimit many = { 2 * KGC_MAX_MEMBERS, 2 * KGC_MAX_MEMBERS };
	int err, granted = 0;

	SKIP_IF_NATIVE("shared heaps");
	if (!scaled(1, 0) || setrlimit(RLIMIT_NOFILE, &many))
		SKIP(return, "this takes thousands of descriptors, and a fast kernel");
	make_shared_heap(0);
	while (!(err = RAW_CALL(kgc__fd(), KGC_IOC_FORK, kgc_ioc_fork)))
		granted++;
	EXPECT_EQ(EAGAIN, err);
	EXPECT_EQ(KGC_MAX_MEMBERS - 1, granted);
	EXPECT_EQ(KGC_MAX_MEMBERS, heap_stats().pins);
}

static int ask_to_share(void *unused)
{
	return -kgc_init(&(struct kgc_config){ .fork = KGC_FORK_SHARE });
}

static int ask_too_late(void *unused)
{
	make_heap(8 * MIB);
	return ask_to_share(NULL);
}

TEST(it_takes_the_module_and_a_new_heap)
{
	struct child child;

	run_child(&child, is_native() ? ask_to_share : ask_too_late, NULL);
	EXPECT_EQ(is_native() ? EOPNOTSUPP : EALREADY, child.exit_code);
	EXPECT_TRUE(child_said(&child, is_native() ? "needs the module" : "another fork mode"));
}

TEST_HARNESS_MAIN
