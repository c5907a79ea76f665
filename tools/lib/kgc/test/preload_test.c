// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The native build has a signal and threads of its own, which the module has not.
 * A program should notice neither. All of this holds for the module too.
 */
#define _GNU_SOURCE
#include <poll.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "lib/list.h"
#include "lib/test.h"

#define CYCLES		50
#define LENGTH		1000

struct sleeper {
	void (*sleep)(struct sleeper *sleeper);
	int pipe[2];
	int ready;
	int done;
	long wakeups;
};

static void sleep_in_poll(struct sleeper *sleeper)
{
	CHECK(poll(&(struct pollfd){ .fd = sleeper->pipe[0], .events = POLLIN }, 1, -1) == 1);
}

static void sleep_in_read(struct sleeper *sleeper)
{
	char byte = 0;

	CHECK(read(sleeper->pipe[0], &byte, 1) == 1 && byte == 'x');
}

static void sleep_briefly_and_often(struct sleeper *sleeper)
{
	while (!read_count(&sleeper->done))
		CHECK(!usleep(20));
}

static void spin_with_signals_blocked(struct sleeper *sleeper)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL));
	while (!read_count(&sleeper->done))
		;
}

static long count_sleeps(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

static void *hold_list(void *arg)
{
	struct node *list = new_list(LENGTH, 3);
	struct sleeper *sleeper = arg;

	sleeper->wakeups = -count_sleeps();
	raise_count(&sleeper->ready);
	sleeper->sleep(sleeper);
	sleeper->wakeups += count_sleeps();
	CHECK(list_intact(list, LENGTH));
	return NULL;
}

/* Returns how often the thread went to sleep. */
static long collect_during(void (*sleep)(struct sleeper *sleeper))
{
	struct sleeper sleeper = { .sleep = sleep };
	pthread_t thread;

	make_heap(16 * MIB);
	CHECK(!pipe(sleeper.pipe));
	thread = start_thread(hold_list, &sleeper);
	wait_for_count(&sleeper.ready, 1);
	collect_full(CYCLES);
	recycle_heap();
	raise_count(&sleeper.done);
	CHECK(write(sleeper.pipe[1], "x", 1) == 1);
	join_thread(thread);
	return sleeper.wakeups;
}

TEST(wrapped_call_sleeps_on)
{
	EXPECT_LT(collect_during(sleep_in_poll), CYCLES / 2);
}

TEST(restarted_call_sleeps_on)
{
	EXPECT_LT(collect_during(sleep_in_read), CYCLES / 2);
}

TEST(short_sleeps_are_not_interrupted)
{
	EXPECT_GT(collect_during(sleep_briefly_and_often), 0);
}

TEST(blocking_all_signals_holds_nothing_up)
{
	collect_during(spin_with_signals_blocked);
	EXPECT_GE(heap_stats().answers_by_kernel, (uint64_t)CYCLES);
}

static uintptr_t main_frame;
static int ticks;

static void on_tick(int number)
{
	/* The collector's code runs on another stack. */
	CHECK(main_frame - (uintptr_t)__builtin_frame_address(0) < 256 * KIB);
	raise_count(&ticks);
}

TEST(handlers_wait_for_an_ioctl_to_end)
{
	struct itimerval timer = { { 0, 500 }, { 0, 500 } };

	make_heap(16 * MIB);
	main_frame = (uintptr_t)__builtin_frame_address(0);
	signal(SIGALRM, on_tick);
	ASSERT_EQ(setitimer(ITIMER_REAL, &timer, NULL), 0);
	while (read_count(&ticks) < 100)
		collect_full(1);
	EXPECT_TRUE(signal(SIGALRM, SIG_IGN) == on_tick);
}

static void *outlive(void *main_thread)
{
	struct node *list = new_list(LENGTH, 3);

	join_thread((pthread_t)main_thread);
	recycle_heap();
	CHECK(list_intact(list, LENGTH) && heap_stats().threads == 1);
	fputs("outlived", stderr);
	return NULL;
}

static int leave_main_thread(void *unused)
{
	make_heap(16 * MIB);
	start_thread(outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

TEST(process_ends_with_its_last_thread)
{
	struct child child;

	run_child(&child, leave_main_thread, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "outlived"));
}

TEST_HARNESS_MAIN
