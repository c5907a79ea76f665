// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that sleep, come and go, hold locks, take signals or hold a cycle up.
 */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "lib/list.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define LENGTH	1000

struct sleeper {
	long (*sleep)(struct sleeper *sleeper);
	pthread_t thread;
	bool may_stay;
	int pipe[2];
	int word;
	int ready;
	int woken;
};

static long sleep_in_read(struct sleeper *sleeper)
{
	char byte;

	return read(sleeper->pipe[0], &byte, 1) - 1;
}

/* With a timeout, the call would not be restarted after a signal. */
static long sleep_in_futex(struct sleeper *sleeper)
{
	const struct timespec hour = { .tv_sec = 3600 };

	return syscall(SYS_futex, &sleeper->word, FUTEX_WAIT, 0, &hour, NULL, 0) && errno != EAGAIN;
}

static long sleep_in_nanosleep(struct sleeper *sleeper)
{
	const struct timespec nap = { .tv_nsec = 100 * 1000 * 1000 };

	while (!read_count(&sleeper->word))
		if (nanosleep(&nap, NULL))
			return -1;
	return 0;
}

static void *hold_list_asleep(void *arg)
{
	struct node *list = new_list(LENGTH, 3);
	struct sleeper *sleeper = arg;

	raise_count(&sleeper->ready);
	CHECK(!sleeper->sleep(sleeper));
	raise_count(&sleeper->woken);
	CHECK(list_intact(list, LENGTH));
	CHECK(sleeper->may_stay || list_moved(list) > LENGTH / 2);
	return NULL;
}

TEST(sleepers_keep_their_objects_delay_no_cycle_and_are_not_woken)
{
	struct sleeper sleepers[] = {
		{ .sleep = sleep_in_read }, { .sleep = sleep_in_futex },
		{ .sleep = sleep_in_nanosleep },
	};
	struct sleeper *const end = sleepers + ARRAY_SIZE(sleepers);
	struct kgc_stats before, after;

	SKIP_IF_SLEEPS_ARE_INTERRUPTED();
	make_heap(16 * MIB);
	for (struct sleeper *sleeper = sleepers; sleeper < end; sleeper++) {
		ASSERT_EQ(0, pipe(sleeper->pipe));
		sleeper->thread = start_thread(hold_list_asleep, sleeper);
		wait_for_count(&sleeper->ready, 1);
	}
	before = heap_stats();
	recycle_heap();
	after = heap_stats();
	EXPECT_GE(after.answers_by_kernel - before.answers_by_kernel, 4 * ARRAY_SIZE(sleepers));
	for (struct sleeper *sleeper = sleepers; sleeper < end; sleeper++) {
		EXPECT_EQ(0, read_count(&sleeper->woken));
		raise_count(&sleeper->word);
		ASSERT_EQ(1, write(sleeper->pipe[1], "", 1));
		join_thread(sleeper->thread);
	}
}

#define CROWD	48

/* The caller sleeps too, so all the workers share the scanning. */
TEST(a_crowd_of_sleepers_keeps_its_objects)
{
	static struct sleeper crowd[CROWD];

	SKIP_IF_SLEEPS_ARE_INTERRUPTED();
	make_heap(64 * MIB);
	for (struct sleeper *sleeper = crowd; sleeper < crowd + CROWD; sleeper++) {
		*sleeper = (struct sleeper){ .sleep = sleep_in_read, .may_stay = true };
		ASSERT_EQ(0, pipe(sleeper->pipe));
		sleeper->thread = start_thread(hold_list_asleep, sleeper);
		wait_for_count(&sleeper->ready, 1);
	}
	recycle_heap();
	for (struct sleeper *sleeper = crowd; sleeper < crowd + CROWD; sleeper++) {
		ASSERT_EQ(1, write(sleeper->pipe[1], "", 1));
		join_thread(sleeper->thread);
	}
}

/* Puts a new node in front of the chain on @arg; its last act is a store that is logged. */
static void *push_and_exit(void *arg)
{
	struct node *anchor = arg;
	struct node *node = new_node(anchor->count++);
	struct node *rest = kgc_exchange(&anchor->next, NULL);

	kgc_store(&node->next, rest);
	kgc_store(&anchor->next, node);
	return NULL;
}

static struct node *new_anchor(void)
{
	struct node *anchor = new_node(0);

	CHECK(!kgc_pin(anchor));
	return anchor;
}

static bool pushes_intact(struct node *anchor)
{
	struct node *node = kgc_load(&anchor->next);

	for (uint64_t id = anchor->count; id--; node = kgc_load(&node->next))
		if (!node_intact(node, id))
			return false;
	return !node;
}

TEST(threads_come_and_go_in_every_step)
{
	struct stepper stepper;
	struct node *anchor;

	make_heap(16 * MIB);
	anchor = new_anchor();
	for (int cycle = 0; cycle < 4; cycle++) {
		stepper_start(&stepper, cycle % 2);
		do {
			join_thread(start_thread(push_and_exit, anchor));
		} while (stepper_next(&stepper));
		stepper_finish(&stepper);
	}
	recycle_heap();
	EXPECT_TRUE(pushes_intact(anchor));
	EXPECT_EQ(1, heap_stats().threads);
}

TEST(threads_come_and_go_while_cycles_run)
{
	struct collector collector;
	struct node *anchors[3];
	pthread_t threads[3];
	struct node *ballast;

	make_heap(16 * MIB);
	ballast = new_list(5 * LENGTH, 1);
	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++)
		anchors[i] = new_anchor();
	collector_start(&collector, 1);
	while (anchors[0]->count < scaled(50, 15) || read_count(&collector.cycles) < 6) {
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			threads[i] = start_thread(push_and_exit, anchors[i]);
		for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
			join_thread(threads[i]);
	}
	collector_stop(&collector);
	recycle_heap();
	for (size_t i = 0; i < ARRAY_SIZE(anchors); i++)
		EXPECT_TRUE(pushes_intact(anchors[i]));
	EXPECT_TRUE(list_intact(ballast, 5 * LENGTH));
}

struct contest {
	pthread_spinlock_t lock;
	int ready;
};

static void *wait_for_spinlock(void *arg)
{
	struct node *list = new_list(LENGTH, 3);
	struct contest *contest = arg;

	raise_count(&contest->ready);
	pthread_spin_lock(&contest->lock);
	pthread_spin_unlock(&contest->lock);
	CHECK(list_intact(list, LENGTH));
	return NULL;
}

TEST(holder_of_a_spinlock_collects_while_others_spin_on_it)
{
	struct contest contest = { .ready = 0 };
	pthread_t threads[2];

	make_heap(8 * MIB);
	pthread_spin_init(&contest.lock, PTHREAD_PROCESS_PRIVATE);
	pthread_spin_lock(&contest.lock);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(wait_for_spinlock, &contest);
	wait_for_count(&contest.ready, ARRAY_SIZE(threads));
	make_garbage(10 * MIB);
	recycle_heap();
	pthread_spin_unlock(&contest.lock);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		join_thread(threads[i]);
	EXPECT_GT(heap_stats().answers_by_kernel, 0);
}

struct victim {
	pthread_t thread;
	bool on_signal_stack;
	int ready;
	int stop;
};

static int signals_handled;

static void sleep_in_handler(int number)
{
	const struct timespec nap = { .tv_nsec = 200 * 1000 };
	int saved = errno;

	nanosleep(&nap, NULL);
	raise_count(&signals_handled);
	errno = saved;
}

/* Rebuilds a list node by node, so that it is mostly in mid-barrier and owned by locals. */
static void *churn(void *arg)
{
	stack_t stack = { .ss_sp = malloc(256 * KIB), .ss_size = 256 * KIB };
	struct node *list = new_list(LENGTH, 0);
	struct victim *victim = arg;

	CHECK(!victim->on_signal_stack || !sigaltstack(&stack, NULL));
	raise_count(&victim->ready);
	while (!read_count(&victim->stop)) {
		for (struct node *node = list; node->id < LENGTH - 1;) {
			struct node *next = kgc_load(&node->next);

			kgc_store(&node->next, NULL);
			CHECK(node_intact(next, node->id + 1));
			if (next->count++ % 7 == next->id % 7)
				next = kgc_clone(next);
			kgc_store(&node->next, next);
			node = next;
		}
	}
	CHECK(list_intact(list, LENGTH));
	return NULL;
}

TEST(storm_of_signals_whose_handlers_sleep_loses_nothing)
{
	struct sigaction action = { .sa_handler = sleep_in_handler, .sa_flags = SA_ONSTACK };
	struct victim victims[] = { { .on_signal_stack = false }, { .on_signal_stack = true } };
	struct collector collector;
	int sent = 0;

	make_heap(16 * MIB);
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
		victims[i].thread = start_thread(churn, &victims[i]);
		wait_for_count(&victims[i].ready, 1);
	}
	collector_start(&collector, 2);
	while ((size_t)sent < scaled(600, 200) ||
	       (size_t)read_count(&collector.cycles) < scaled(15, 6)) {
		for (size_t i = 0; i < ARRAY_SIZE(victims); i++, sent++)
			CHECK(!pthread_kill(victims[i].thread, SIGUSR1));
		wait_for_count(&signals_handled, sent);
		/* Lets them leave the handler, to be caught somewhere else next. */
		usleep(sent % 200);
	}
	collector_stop(&collector);
	for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
		raise_count(&victims[i].stop);
		join_thread(victims[i].thread);
	}
	EXPECT_GT(heap_stats().objects_copied, 0);
}

static struct kgc_thread_block *overwriter_block;

static void *overwrite_until_told(void *anchor)
{
	struct node *node = anchor;

	CHECK(!kgc_attach());
	__atomic_store_n(&overwriter_block, kgc__self, __ATOMIC_RELAXED);
	while (!__atomic_load_n(&node->count, __ATOMIC_RELAXED))
		kgc_store(&node->other, node);
	return NULL;
}

/* It wakes so often that the kernel might never manage to answer for it. */
TEST(thread_that_waits_for_the_logs_to_be_read_gives_its_own_roots)
{
	struct kgc_thread_block *block;
	struct stepper stepper;
	struct node *anchor;
	pthread_t thread;
	uint64_t sequence;

	make_heap(16 * MIB);
	anchor = new_anchor();
	/* From the second handshake, nothing reads the logs until the third has ended. */
	stepper_start(&stepper, true);
	ASSERT_TRUE(stepper_next(&stepper));
	thread = start_thread(overwrite_until_told, anchor);
	while (!heap_stats().pacing_delays.count)
		usleep(1000);
	block = __atomic_load_n(&overwriter_block, __ATOMIC_RELAXED);
	sequence = __atomic_load_n(&block->sequence, __ATOMIC_RELAXED);
	ASSERT_TRUE(stepper_next(&stepper));
	while (__atomic_load_n(&block->sequence, __ATOMIC_RELAXED) == sequence)
		usleep(1000);
	stepper_finish(&stepper);
	__atomic_store_n(&anchor->count, 1, __ATOMIC_RELAXED);
	join_thread(thread);
	EXPECT_EQ(anchor, kgc_load(&anchor->other));
}

/* Under ThreadSanitizer, or short of CPU, the collector reads slower than they log. */
TEST(marking_ends_beside_threads_that_never_stop_logging)
{
	pthread_t threads[4];
	struct node *anchor;

	make_heap(16 * MIB);
	anchor = new_anchor();
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = start_thread(overwrite_until_told, anchor);
	while (!kgc_load(&anchor->other))
		usleep(1000);
	collect_full(2);
	__atomic_store_n(&anchor->count, 1, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		join_thread(threads[i]);
	EXPECT_EQ(anchor, kgc_load(&anchor->other));
}

TEST(watchdog_names_a_thread_that_stays_busy)
{
	struct stepper stepper;
	struct node *list;

	make_heap(16 * MIB);
	stepper_start(&stepper, false);
	/* Nobody else waits for that thread. */
	list = new_list(LENGTH, 1);
	while (!heap_stats().slow_handshakes)
		usleep(20 * 1000);
	EXPECT_EQ(stepper.holder_id, heap_stats().slow_thread);
	EXPECT_EQ(0, cycles_done());
	stepper_finish(&stepper);
	EXPECT_GE(heap_stats().handshake_max_ns, 1000 * 1000 * 1000);
	EXPECT_TRUE(list_intact(list, LENGTH));
}

TEST_HARNESS_MAIN
