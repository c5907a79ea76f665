// SPDX-License-Identifier: GPL-2.0
/*
 * No thread is held up by another. Progress is counted and never timed, so for most of these
 * the failure is a hang.
 */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/list.h"
#include "lib/stepper.h"
#include "lib/test.h"

/* Several times what fills a thread's log and the queue behind it. */
#define STORES		500000

static int started, stopped;

static pthread_t start_with_stack(size_t bytes, void *(*run)(void *arg), void *arg)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, bytes));
	CHECK(!pthread_create(&thread, &attributes, run, arg));
	pthread_attr_destroy(&attributes);
	return thread;
}

/* Each handshake of a cycle in turn stays open while this thread stores. */
TEST(stores_go_on_while_a_thread_is_stopped_in_a_helper)
{
	struct node *holder, *target;
	struct stepper stepper;
	int handshakes = 0;

	make_heap(16 * MIB);
	holder = new_node(0);
	target = new_node(1);
	stepper_start(&stepper, false);
	do {
		for (size_t i = 0; i < scaled(STORES, STORES / 2); i++)
			kgc_store(&holder->next, target);
		handshakes++;
	} while (stepper_next(&stepper));
	stepper_finish(&stepper);
	EXPECT_GE(handshakes, 5);
	EXPECT_TRUE(node_intact(kgc_load(&holder->next), 1));
}

static void *ask_for_too_much(void *bytes)
{
	CHECK(!kgc_new_bytes((size_t)bytes) && errno == ENOMEM);
	return NULL;
}

/* No cycle can end here, so a small allocation that waited for one would never return. */
TEST(small_allocations_pass_one_that_cannot_fit)
{
	struct hold *hold;
	pthread_t greedy;
	void *ballast;

	make_heap(32 * MIB);
	ballast = kgc_new_bytes(12 * MIB);
	hold = new_hold(NULL);
	greedy = start_thread(ask_for_too_much, (void *)(24 * MIB));
	while (!heap_stats().stalled_threads)
		sched_yield();
	make_garbage(2 * MIB);
	EXPECT_EQ(1, heap_stats().stalled_threads);
	end_hold(hold);
	join_thread(greedy);
	kgc_keep_alive(ballast);
}

static void *ask_for_what_fits(void *bytes)
{
	CHECK(kgc_new_bytes((size_t)bytes));
	return NULL;
}

TEST(a_refusal_does_not_count_for_a_smaller_object_behind_it)
{
	pthread_t greedy, modest;
	struct hold *hold;
	void *ballast;

	make_heap(32 * MIB);
	ballast = kgc_new_bytes(12 * MIB);
	collect_full(1);
	hold = new_hold(NULL);
	greedy = start_thread(ask_for_too_much, (void *)(24 * MIB));
	while (heap_stats().stalled_threads < 1)
		sched_yield();
	/* This is new since the cycle began, and so outlasts it. */
	join_thread(start_thread(ask_for_what_fits, (void *)(10 * MIB)));
	modest = start_thread(ask_for_what_fits, (void *)(14 * MIB));
	while (heap_stats().stalled_threads < 2)
		sched_yield();
	end_hold(hold);
	join_thread(greedy);
	join_thread(modest);
	kgc_keep_alive(ballast);
}

static void *ask_from_a_deep_stack(void *bytes)
{
	char deep[scaled(is_native() ? 32 * MIB : 2 * MIB, 256 * KIB)];

	memset(deep, 1, sizeof(deep));
	kgc_keep_alive(deep);
	raise_count(&started);
	wait_for_count(&stopped, 1);
	ask_for_too_much(bytes);
	kgc_keep_alive(deep);
	return NULL;
}

/* The first needs several cycles, and a second that woke to poll would spoil every scan of it. */
TEST(a_thread_rests_while_it_waits_for_its_turn_to_stall)
{
	pthread_t first, second;
	struct hold *hold;
	void *ballast;

	make_heap(32 * MIB);
	ballast = kgc_new_bytes(12 * MIB);
	second = start_with_stack(40 * MIB, ask_from_a_deep_stack, (void *)(24 * MIB));
	wait_for_count(&started, 1);
	hold = new_hold(NULL);
	first = start_thread(ask_for_too_much, (void *)(24 * MIB));
	while (heap_stats().stalled_threads < 1)
		sched_yield();
	raise_count(&stopped);
	while (heap_stats().stalled_threads < 2)
		sched_yield();
	end_hold(hold);
	join_thread(first);
	join_thread(second);
	kgc_keep_alive(ballast);
}

/*
 * It is asleep only for a moment at a time. Its stack takes far longer than that to scan, but
 * less than a time slice to copy, or the driver could not catch it even once.
 */
static void *wake_all_the_time(void *unused)
{
	struct node *node = new_node(7);
	char deep[scaled(256, 16) * KIB];

	memset(deep, 1, sizeof(deep));
	kgc_keep_alive(deep);
	for (raise_count(&started); !read_count(&stopped);)
		usleep(20);
	CHECK(node_intact(node, 7));
	return NULL;
}

TEST(a_thread_that_keeps_waking_keeps_its_objects_and_lets_cycles_end)
{
	pthread_t waker;

	make_heap(16 * MIB);
	waker = start_with_stack(2 * MIB, wake_all_the_time, NULL);
	wait_for_count(&started, 1);
	for (size_t i = 0; i < scaled(40, 5); i++) {
		make_garbage(64 * KIB);
		collect_minor(1);
	}
	recycle_heap();
	raise_count(&stopped);
	join_thread(waker);
}

/* Takes the last CPU at real-time priority, with no share left for other tasks. */
static pid_t start_spinner(void)
{
	cpu_set_t last;
	pid_t pid = fork();

	while (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	CPU_ZERO(&last);
	CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last);
	CHECK(!sched_setaffinity(pid, sizeof(last), &last));
	CHECK(!syscall(SYS_sched_setscheduler, pid, SCHED_FIFO, &(int){ 1 }));
	return pid;
}

static int count_confined_workers(void)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "for p in $(grep -ls '^kgc/%d:' /proc/[0-9]*/comm); do %s ${p%%comm}status; done | %s",
		 getpid(), "grep Cpus_allowed_list", "grep -vc -- - >/dev/null");
	return !system(command);
}

TEST(a_real_time_task_elsewhere_does_not_stop_the_heap)
{
	pid_t spinner;

	SKIP_IF_NATIVE("guest to take a CPU from");
	if (sysconf(_SC_NPROCESSORS_ONLN) < 2)
		SKIP(return, "it needs two CPUs");
	spinner = start_spinner();
	make_heap(8 * MIB);
	make_garbage(scaled(48, 8) * MIB);
	collect_full(1);
	EXPECT_EQ(0, count_confined_workers());
	kill(spinner, SIGKILL);
	waitpid(spinner, NULL, 0);
}

#define FRAME_BYTES	1000

static NOINLINE size_t recurse(size_t depth)
{
	char frame[FRAME_BYTES];

	if (!depth) {
		/* The first cycle shows the policy how deep the stack is. */
		collect_minor(1);
		for (int i = 0; i < 4000; i++)
			CHECK(kgc_new_bytes(30 * KIB));
		return cycles_done();
	}
	memset(frame, 0, sizeof(frame));
	depth = recurse(depth - 1);
	kgc_keep_alive(frame);
	return depth;
}

static void *recurse_deeply(void *bytes)
{
	return (void *)recurse((size_t)bytes / FRAME_BYTES);
}

/* A nursery of four times a 32 MiB stack takes all of the garbage; any other needs cycles. */
TEST(the_nursery_grows_with_the_roots)
{
	pthread_t thread;

	if (scaled(0, 1))
		SKIP(return, "it touches 150 MiB");
	make_heap(512 * MIB);
	thread = start_with_stack(40 * MIB, recurse_deeply, (void *)(32 * MIB));
	EXPECT_EQ(1, (size_t)join_thread(thread));
}

TEST_HARNESS_MAIN
