// SPDX-License-Identifier: GPL-2.0
/*
 * Exit, exec, SIGKILL, SIGSTOP and fork, in every phase of a cycle.
 */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/list.h"
#include "lib/module.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/zones.h"

#define LENGTH		2000
#define BALLAST		(2 * MIB)
#define AFTER_EXEC	"KGC_TEST_AFTER_EXEC"

/* Exit codes */
#define PAST_THE_END	10
#define EXECUTED	11

/* A process that has no heap yet gets an empty one of its own, which works. */
static int use_own_heap(void *unused)
{
	struct node *list;

	CHECK(kgc_collect() == -ENODEV);
	make_heap(4 * MIB);
	CHECK(!heap_stats().bytes_live && heap_stats().max_bytes == 4 * MIB);
	list = new_list(100, 1);
	collect_full(1);
	return !list_intact(list, 100);
}

__attribute__((constructor)) static void continue_after_exec(void)
{
	if (getenv(AFTER_EXEC))
		_exit(use_own_heap(NULL) ?: EXECUTED);
}

static void end_by_exit(void)
{
	_exit(0);
}

static void end_by_exec(void)
{
	setenv(AFTER_EXEC, "1", 1);
	execl("/proc/self/exe", "process_test", NULL);
}

static void end_by_sigkill(void)
{
	kill(getpid(), SIGKILL);
}

/* Even phases are handshakes. Odd ones are the work that follows each. */
struct ending {
	void (*end)(void);
	int phase;
};

static int end_in_phase(void *arg)
{
	const struct ending *ending = arg;
	struct stepper stepper;
	struct node *list;

	make_heap(32 * MIB);
	list = new_list(LENGTH, 1);
	kgc_store(&list->other, kgc_new_bytes(BALLAST));
	CHECK(!kgc_pin(list));
	stepper_start(&stepper, false);
	for (int step = 0; step < ending->phase / 2; step++)
		if (!stepper_next(&stepper))
			return PAST_THE_END;
	/* Leaves something in this thread's SATB buffer and its TLAB. */
	kgc_store(&list->next, kgc_clone(kgc_load(&list->next)));
	if (ending->phase % 2)
		stepper_release(&stepper);
	ending->end();
	return 1;
}

FIXTURE(ending) {
};

FIXTURE_VARIANT(ending) {
	void (*end)(void);
	int exit_code;
	int signal;
};

FIXTURE_VARIANT_ADD(ending, by_exit) { end_by_exit, 0, 0 };
FIXTURE_VARIANT_ADD(ending, by_exec) { end_by_exec, EXECUTED, 0 };
FIXTURE_VARIANT_ADD(ending, by_sigkill) { end_by_sigkill, -1, SIGKILL };

FIXTURE_SETUP(ending)
{
}

FIXTURE_TEARDOWN(ending)
{
}

TEST_F(ending, in_every_phase_frees_the_heap)
{
	struct ending ending = { .end = variant->end };
	struct child child;

	for (;; ending.phase++) {
		run_child(&child, end_in_phase, &ending);
		if (child.exit_code == PAST_THE_END)
			break;
		ASSERT_EQ(variant->signal, child.signal)
			TH_LOG("phase %d: %s", ending.phase, child.errors);
		ASSERT_EQ(variant->exit_code, child.exit_code);
	}
	EXPECT_GE(ending.phase, 2 * 5);
	if (!is_native())
		wait_for_module_unused();
}

static void *allocate_forever(void *unused)
{
	for (;;)
		CHECK(list_intact(new_list(LENGTH, 1), LENGTH));
	return NULL;
}

#define VICTIM_BYTES	(32 * MIB)

static int work_until_killed(void *ready)
{
	struct collector collector;

	make_heap(VICTIM_BYTES + 8 * MIB);
	CHECK(!kgc_pin(kgc_new_bytes(VICTIM_BYTES)));
	start_thread(allocate_forever, NULL);
	collector_start(&collector, 1);
	raise_count(ready);
	return !allocate_forever(NULL);
}

TEST(sigkill_at_any_moment_returns_the_memory)
{
	const int victims = scaled(6, 3);
	int *ready = map_shared(sizeof(int));
	long before = machine_free_bytes();
	struct child child;

	SKIP_IF_NATIVE("memory outside the process");
	for (int i = 0; i < victims; i++) {
		child_start(&child, work_until_killed, ready);
		wait_for_count(ready, i + 1);
		usleep(i * 11 * 1000);
		kill(child.pid, SIGKILL);
		child_wait(&child);
		EXPECT_EQ(SIGKILL, child.signal);
	}
	wait_for_module_unused();
	/* The margin is for the kernel's own caches, and for KASAN's quarantine. */
	EXPECT_LT(before - machine_free_bytes(), (long)(victims * VICTIM_BYTES / 2));
}

#define SLEEPERS	48
#define STACK_BYTES	(256 * KIB)

struct blocked {
	char *frames[SLEEPERS];
	int faults;	/* the child's userfaultfd */
	int asleep;
	int ready;
};

static void *sleep_below_a_frame(void *arg)
{
	struct blocked *blocked = arg;
	char frame[STACK_BYTES / 2];

	CHECK(!kgc_attach());
	/* Zeroes would be scanned too quickly. */
	blocked->frames[read_count(&blocked->asleep)] = memset(frame, 'x', sizeof(frame));
	raise_count(&blocked->asleep);
	for (;;)
		pause();
}

static void take_page_away(int faults, char *frame)
{
	size_t page = getpagesize();
	struct uffdio_register missing = {
		.range = { (uintptr_t)frame + -(uintptr_t)frame % page, page },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	CHECK(!madvise((void *)missing.range.start, page, MADV_REMOVE));
	CHECK(!ioctl(faults, UFFDIO_REGISTER, &missing));
}

/* The other sleepers take long enough for the driver to call any second worker first. */
static void *await_faults(void *arg)
{
	struct blocked *blocked = arg;
	struct uffd_msg fault;

	CHECK(read(blocked->faults, &fault, sizeof(fault)) > 0);
	CHECK(heap_stats().workers == 1 || read(blocked->faults, &fault, sizeof(fault)) > 0);
	raise_count(&blocked->ready);
	return NULL;
}

static int collect_over_missing_pages(void *arg)
{
	struct uffdio_api api = { .api = UFFD_API };
	struct blocked *blocked = arg;
	pthread_attr_t attr;
	pthread_t thread;

	make_heap(16 * MIB);
	blocked->faults = syscall(SYS_userfaultfd, 0);
	CHECK(!ioctl(blocked->faults, UFFDIO_API, &api) && !pthread_attr_init(&attr));
	for (int i = 0; i < SLEEPERS; i++) {
		CHECK(!pthread_attr_setstack(&attr, map_shared(STACK_BYTES), STACK_BYTES));
		CHECK(!pthread_create(&thread, &attr, sleep_below_a_frame, blocked));
		wait_for_count(&blocked->asleep, i + 1);
	}
	/* Until the sleepers have sat out a cycle, the workers leave the CPUs to them. */
	collect_full(1);
	for (int i = SLEEPERS / 3; i < 2 * SLEEPERS / 3; i++)
		take_page_away(blocked->faults, blocked->frames[i]);
	start_thread(await_faults, blocked);
	return kgc_collect();
}

TEST(sigkill_frees_the_heap_while_its_workers_wait_for_pages)
{
	struct blocked *blocked = map_shared(sizeof(*blocked));
	struct child child;

	SKIP_IF_NATIVE("memory outside the process");
	child_start(&child, collect_over_missing_pages, blocked);
	wait_for_count(&blocked->ready, 1);
	/* If the descriptor died with the child, that would end the waits. */
	ASSERT_LE(0, syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, child.pid, 0),
			     blocked->faults, 0));
	kill(child.pid, SIGKILL);
	child_wait(&child);
	EXPECT_EQ(SIGKILL, child.signal);
	wait_for_module_unused();
}

static int spin_beside_cycles(void *arg)
{
	struct collector collector;
	struct node *list;
	int *counts = arg;

	make_heap(16 * MIB);
	list = new_list(5 * LENGTH, 1);
	collector_start(&collector, 1);
	raise_count(&counts[0]);
	while (!read_count(&counts[1]))
		;
	collector_stop(&collector);
	recycle_heap();
	return !list_intact(list, 5 * LENGTH);
}

/* A process has stopped only when all its threads have, the one in kgc_collect() too. */
static bool stops_and_continues(int (*run)(void *counts))
{
	int *counts = map_shared(2 * sizeof(int));
	struct child child;
	int status;

	child_start(&child, run, counts);
	wait_for_count(&counts[0], 1);
	for (size_t i = 0; i < scaled(20, 8); i++) {
		usleep(3000);
		kill(child.pid, SIGSTOP);
		CHECK(waitpid(child.pid, &status, WUNTRACED) == child.pid && WIFSTOPPED(status));
		usleep(3000);
		kill(child.pid, SIGCONT);
	}
	raise_count(&counts[1]);
	child_wait(&child);
	return child_succeeded(&child);
}

TEST(sigstop_of_a_spinning_process)
{
	EXPECT_TRUE(stops_and_continues(spin_beside_cycles));
}

static int hold_a_cycle_up(void *arg)
{
	struct stepper stepper;
	struct node *list;
	int *counts = arg;

	make_heap(16 * MIB);
	list = new_list(LENGTH, 1);
	stepper_start(&stepper, false);
	raise_count(&counts[0]);
	wait_for_count(&counts[1], 1);
	stepper_finish(&stepper);
	return !list_intact(list, LENGTH);
}

TEST(sigstop_with_one_thread_in_mid_barrier_and_one_waiting_for_it)
{
	EXPECT_TRUE(stops_and_continues(hold_a_cycle_up));
}

TEST(fork_in_every_phase_leaves_the_parent_its_heap_and_the_child_none)
{
	struct collector collector;
	struct stepper stepper;
	struct child child;
	struct node *list;

	make_heap(16 * MIB);
	list = new_list(LENGTH, 3);
	stepper_start(&stepper, false);
	do {
		run_child(&child, use_own_heap, NULL);
		EXPECT_TRUE(child_succeeded(&child));
	} while (stepper_next(&stepper));
	stepper_finish(&stepper);
	EXPECT_GT(list_moved(list), LENGTH / 2);

	collector_start(&collector, 1);
	for (size_t i = 0; i < scaled(6, 2); i++) {
		list = new_list(LENGTH, 1);
		run_child(&child, use_own_heap, NULL);
		EXPECT_TRUE(child_succeeded(&child));
		EXPECT_TRUE(list_intact(list, LENGTH));
	}
	collector_stop(&collector);
}

static void *outlive(void *main_thread)
{
	struct node *list = new_list(LENGTH, 3);

	join_thread((pthread_t)main_thread);
	recycle_heap();
	CHECK(list_intact(list, LENGTH) && list_moved(list) > LENGTH / 2);
	_exit(0);
}

static int leave_another_thread_behind(void *unused)
{
	make_heap(16 * MIB);
	start_thread(outlive, (void *)pthread_self());
	pthread_exit(NULL);
}

TEST(heap_outlives_the_thread_that_made_it)
{
	struct child child;

#ifndef __GLIBC__
	SKIP(return, "musl 1.2.3 cannot join the main thread of a forked process");
#endif
	run_child(&child, leave_another_thread_behind, NULL);
	EXPECT_TRUE(child_succeeded(&child));
}

static int churn_own_heap(void *unused)
{
	struct node *list;

	make_heap(4 * MIB);
	list = new_list(LENGTH, 3);
	/* More than fits, so there must be cycles. */
	make_garbage(scaled(8, 4) * MIB);
	return !list_intact(list, LENGTH);
}

TEST(many_processes_each_have_a_heap)
{
	struct child children[6];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		child_start(&children[i], churn_own_heap, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		child_wait(&children[i]);
		EXPECT_TRUE(child_succeeded(&children[i]));
	}
}

TEST_HARNESS_MAIN
