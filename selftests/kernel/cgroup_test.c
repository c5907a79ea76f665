// SPDX-License-Identifier: GPL-2.0
/*
 * Who pays for a heap, what happens when memory runs short, and the operator's limits.
 */
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>

#include "lib/cgroup.h"
#include "lib/list.h"
#include "lib/module.h"
#include "lib/test.h"
#include "lib/values.h"

#define GROUP		"kgc_test"
#define FILL_BYTES	scaled(24 * MIB, 8 * MIB)
#define PARAMETER(name)	"/sys/module/kgc/parameters/max_user_" name
#define USER		4001

/* A case that timed out would leave its limit in force for the programs that follow. */
#define QUOTA_TIMEOUT_S	300

static size_t charged(void)
{
	return cgroup_read(GROUP, "memory.current", "");
}

static uint64_t nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

FIXTURE(cgroup) {
};

FIXTURE_SETUP(cgroup)
{
	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	cgroup_create(GROUP);
	cgroup_enter(GROUP);
}

FIXTURE_TEARDOWN_PARENT(cgroup)
{
	if (is_guest())
		cgroup_remove(GROUP);
}

TEST_F(cgroup, pages_and_metadata_are_charged)
{
	size_t before = charged(), pinned;
	struct kgc_stats stats;
	struct values *values;

	make_heap(64 * MIB);
	values = fill_heap(FILL_BYTES);
	/* The collector's threads commit the pages that they copy to. */
	thin_values(values, 2);
	ASSERT_EQ(0, kgc_trim());
	stats = heap_stats();
	EXPECT_GT(stats.bytes_copied, FILL_BYTES / 4);
	/* The kernel charges each CPU a batch of pages ahead. */
	EXPECT_GE(charged() + 512 * KIB, before + stats.bytes_committed + stats.bytes_metadata);
	EXPECT_LE(charged(), before + stats.bytes_committed + stats.bytes_metadata + 3 * MIB);

	pinned = charged();
	for (size_t i = 0; i < values->count; i++)
		if (kgc_load(&values->at[i]))
			ASSERT_EQ(0, kgc_pin(kgc_load(&values->at[i])));
	EXPECT_GE(charged(), pinned + FILL_BYTES / 16);
}

TEST_F(cgroup, min_bytes_is_charged_or_else_refused)
{
	struct kgc_config config = { .min_bytes = 32 * MIB };
	size_t before = charged();

	cgroup_write(GROUP, "memory.max", 24 * MIB);
	ASSERT_EQ(-ENOMEM, kgc_init(&config));
	EXPECT_LE(charged(), before + 4 * MIB);
	config.min_bytes = 8 * MIB;
	ASSERT_EQ(0, kgc_init(&config));
	EXPECT_GE(charged(), config.min_bytes);
}

TEST_F(cgroup, collector_time_is_charged)
{
	struct values *values;
	uint64_t own, total;

	make_heap(64 * MIB);
	values = new_values(scaled(50000, 10000), 16, 16);
	own = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
	total = cgroup_read(GROUP, "cpu.stat", "usage_usec") * 1000;
	collect_full(10);
	total = cgroup_read(GROUP, "cpu.stat", "usage_usec") * 1000 - total;
	own = nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - own;
	/* The process itself only waited. */
	EXPECT_GE(total, 2 * own);
	EXPECT_EQ(1 + heap_stats().workers, cgroup_read(GROUP, "pids.current", ""));
	check_values(values);
}

/* A tenth of the default period. */
#define CPU_QUOTA_US	10000

/* A kernel may throttle only threads that return to user space, and this one hardly does. */
TEST_F_TIMEOUT(cgroup, collector_keeps_to_the_cpu_quota, QUOTA_TIMEOUT_S)
{
	uint64_t began, before, used;

	make_heap(128 * MIB);
	/* Until one cycle takes many quotas. */
	do {
		CHECK(!kgc_pin(new_list(100000, 0)));
		before = read_workers("schedstat", "");
		collect_full(1);
		used = read_workers("schedstat", "") - before;
	} while (used < 20 * CPU_QUOTA_US * 1000 && heap_stats().bytes_live < 64 * MIB);
	cgroup_write(GROUP, "cpu.max", CPU_QUOTA_US);
	began = nanoseconds(CLOCK_MONOTONIC);
	before = cgroup_read(GROUP, "cpu.stat", "usage_usec ");
	collect_full(1);
	used = cgroup_read(GROUP, "cpu.stat", "usage_usec ") - before;
	EXPECT_LT(used, (nanoseconds(CLOCK_MONOTONIC) - began) / 1000 / 3 + 4 * CPU_QUOTA_US);
}

TEST_F(cgroup, default_size_follows_the_limit)
{
	cgroup_write(GROUP, "memory.max", 64 * MIB);
	ASSERT_EQ(0, kgc_init(NULL));
	EXPECT_EQ(48 * MIB, heap_stats().max_bytes);
}

TEST_F(cgroup, garbage_does_not_outgrow_the_limit)
{
	struct values *values;
	uint64_t state = 1;

	cgroup_write(GROUP, "memory.max", FILL_BYTES + 2 * MIB);
	make_heap(1024 * MIB);
	values = fill_heap(FILL_BYTES / 2);
	for (size_t i = 0; i < 4 * values->count; i++)
		renew_value(values, next_random(&state) % values->count, KIB);
	check_values(values);
}

TEST_F(cgroup, live_data_past_the_limit_is_refused)
{
	size_t limit = scaled(16 * MIB, 8 * MIB), count = 0;
	struct values *values;
	char *value;

	cgroup_write(GROUP, "memory.max", limit);
	make_heap(64 * MIB);
	values = new_values(limit / (4 * KIB), 16, 16);
	while ((value = kgc_new_bytes(4 * KIB)))
		kgc_store(&values->at[count++], value);
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_GE(count * 4 * KIB, limit / 2);
}

/* Leaves no free region, so that only copying frees a page, and no room to copy to. */
static struct values *fill_cgroup_with_gaps(void)
{
	struct values *values;

	make_heap(64 * MIB);
	values = new_values(FILL_BYTES / 256, 248, 248);
	CHECK(!kgc_trim());
	thin_values(values, 4);
	cgroup_write(GROUP, "memory.max", charged() + 256 * KIB);
	return values;
}

TEST_F(cgroup, heap_gives_way_to_its_programs_other_memory)
{
	struct values *values = fill_cgroup_with_gaps();

	occupy(FILL_BYTES / 2);
	check_values(values);
}

static int occupy_half(void *unused)
{
	occupy(FILL_BYTES / 2);
	return 0;
}

TEST_F(cgroup, heap_gives_way_to_a_neighbour)
{
	struct values *values = fill_cgroup_with_gaps();
	struct child child;

	run_child(&child, occupy_half, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	check_values(values);
}

static int fill_another_heap(void *unused)
{
	make_heap(64 * MIB);
	return !check_values(fill_heap(FILL_BYTES / 4));
}

#define SHARED_BYTES	(16 * MIB)

static size_t charged_before_fork;

static char *make_heap_to_share(void)
{
	char *bytes;

	CHECK(!setenv("KGC_OPTIONS", "fork=copy", 1));
	make_heap(64 * MIB);
	bytes = kgc_new_bytes(SHARED_BYTES);
	CHECK(bytes && !kgc_pin(memset(bytes, 7, SHARED_BYTES)) && !kgc_trim());
	charged_before_fork = charged();
	return bytes;
}

static int read_and_still_share(void *bytes)
{
	for (size_t at = 0; at < SHARED_BYTES; at += KIB)
		CHECK(((char *)bytes)[at] == 7);
	return charged() > charged_before_fork + SHARED_BYTES / 4;
}

/* Whatever reclaim has asked for is served no later than the request that follows. */
static int share_through_pressure(void *bytes)
{
	CHECK(!read_and_still_share(bytes));
	make_garbage(MIB);
	cgroup_write(GROUP, "memory.reclaim", SHARED_BYTES);
	collect_minor(1);
	return read_and_still_share(bytes);
}

TEST_F(cgroup, child_that_reads_shares_its_parents_pages_under_pressure_too)
{
	struct child child;

	run_child(&child, share_through_pressure, make_heap_to_share());
	EXPECT_TRUE(child_succeeded(&child));
}

static int write_past_the_limit(void *bytes)
{
	write_number("/proc/self/oom_score_adj", 1000);
	cgroup_write(GROUP, "memory.max", charged() + SHARED_BYTES / 4);
	return !memset(bytes, 8, SHARED_BYTES);
}

TEST_F(cgroup, child_that_writes_past_the_limit_meets_the_oom_killer)
{
	char *bytes = make_heap_to_share();
	struct child child;

	run_child(&child, write_past_the_limit, bytes);
	EXPECT_EQ(SIGKILL, child.signal);
	EXPECT_EQ(7, bytes[0]);
}

TEST_F(cgroup, heap_gives_way_to_another_heap)
{
	struct values *values = fill_cgroup_with_gaps();
	struct child child;

	cgroup_write(GROUP, "memory.max", charged() + 2 * MIB);
	run_child(&child, fill_another_heap, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	check_values(values);
}

TEST_F(cgroup, heap_gives_way_to_a_lowered_limit_but_for_its_pinned_pages)
{
	struct values *values;

	make_heap(64 * MIB);
	values = fill_heap(FILL_BYTES);
	for (size_t i = 0; i < values->count; i += 128)
		ASSERT_EQ(0, kgc_pin(kgc_load(&values->at[i])));
	thin_values(values, 10);
	cgroup_write(GROUP, "memory.max", FILL_BYTES / 2);
	EXPECT_LE(charged(), FILL_BYTES / 2);
	check_values(values);
}

static bool is_asked_only_now_and_then(void)
{
	struct values *values = fill_heap(MIB);
	uint64_t cycles, start, seconds;

	CHECK(!kgc_trim());
	cycles = cycles_done();
	start = nanoseconds(CLOCK_MONOTONIC);
	for (int i = 0; i < 10; i++)
		cgroup_write(GROUP, "memory.reclaim", 64 * MIB);
	seconds = (nanoseconds(CLOCK_MONOTONIC) - start) / 1000000000;
	check_values(values);
	/* A trim is up to two cycles, and there may be one for each second and one for idleness. */
	return cycles_done() > cycles && cycles_done() - cycles <= 2 * (seconds + 2);
}

TEST_F(cgroup, heap_with_nothing_to_give_is_asked_only_now_and_then)
{
	make_heap(64 * MIB);
	EXPECT_TRUE(is_asked_only_now_and_then());
}

TEST_F(cgroup, min_bytes_is_nothing_to_give)
{
	ASSERT_EQ(0, setenv("KGC_OPTIONS", "min=8M", 1));
	make_heap(64 * MIB);
	/* A heap with nothing beyond its minimum is not asked at all. */
	cgroup_write(GROUP, "memory.reclaim", 64 * MIB);
	EXPECT_EQ(0, cycles_done());
	ASSERT_EQ(0, kgc_pin(kgc_new_bytes(MIB)));
	EXPECT_TRUE(is_asked_only_now_and_then());
}

TEST_F(cgroup, large_garbage_beside_min_bytes_does_not_reach_the_limit)
{
	cgroup_write(GROUP, "memory.max", 48 * MIB);
	ASSERT_EQ(0, setenv("KGC_OPTIONS", "min=32M", 1));
	make_heap(64 * MIB);
	for (int i = 0; i < 24; i++)
		ASSERT_NE(NULL, kgc_new_bytes(MIB));
	EXPECT_EQ(0, cgroup_read(GROUP, "memory.events", "max "));
}

/* Says on standard error that it has a heap of *@bytes, and waits to be killed. */
static int hold_heap(void *bytes)
{
	struct values *values;

	make_heap(64 * MIB);
	values = fill_heap(*(size_t *)bytes);
	fputc('\n', stderr);
	pause();
	return !check_values(values);
}

static void start_holder(struct child *child, int (*hold)(void *bytes), size_t bytes)
{
	char ready;

	child_start(child, hold, &bytes);
	CHECK(read(child->pipe, &ready, 1) == 1 && ready == '\n');
}

TEST_F(cgroup, oom_killer_picks_the_owner_of_a_large_heap)
{
	struct child child;

	start_holder(&child, hold_heap, FILL_BYTES);
	/* The free regions go first, or they could be room enough. */
	cgroup_write(GROUP, "memory.reclaim", 64 * MIB);
	cgroup_write(GROUP, "memory.max", charged() + FILL_BYTES / 4);
	occupy(FILL_BYTES / 2);
	child_wait(&child);
	EXPECT_EQ(SIGKILL, child.signal);
	EXPECT_EQ(1, cgroup_read(GROUP, "memory.events", "oom_kill "));
}

static int churn_in_cgroup_below(void *unused)
{
	struct collector collector;
	struct values *values;

	cgroup_enter(GROUP "/below");
	make_heap(16 * MIB);
	values = new_values(2000, 16, 256);
	collector_start(&collector, 1);
	wait_for_count(&collector.cycles, 1);
	fputc('\n', stderr);
	for (;;)
		renew_value(values, 0, 256);
	return 0;
}

TEST_F(cgroup, can_be_removed_once_its_killed_process_is_reaped)
{
	const char *below = "/sys/fs/cgroup/" GROUP "/below";
	struct child child;

	for (size_t i = 0; i < scaled(10, 3); i++) {
		ASSERT_EQ(0, mkdir(below, 0755));
		start_holder(&child, churn_in_cgroup_below, 0);
		kill(child.pid, SIGKILL);
		child_wait(&child);
		EXPECT_EQ(0, rmdir(below))
			cgroup_remove(GROUP "/below");
	}
}

/* host/small_machine_test.sh boots a guest that is small enough to fill. */
TEST_F(cgroup, heap_gives_way_when_the_machine_is_short)
{
	size_t available = read_number("/proc/meminfo", "MemAvailable:") * KIB;
	struct values *values;

	if (available > 256 * MIB)
		SKIP(return, "the machine is too large to fill");
	make_heap(256 * MIB);
	values = fill_heap(available / 4 * 3);
	thin_values(values, 10);
	occupy(available / 8 * 5);
	check_values(values);
}

FIXTURE(quota) {
	uint64_t heaps, workers, bytes;
};

FIXTURE_SETUP(quota)
{
	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	self->heaps = read_number(PARAMETER("heaps"), "");
	self->workers = read_number(PARAMETER("workers"), "");
	self->bytes = read_number(PARAMETER("bytes"), "");
}

FIXTURE_TEARDOWN_PARENT(quota)
{
	if (!is_guest())
		return;
	write_number(PARAMETER("heaps"), self->heaps);
	write_number(PARAMETER("workers"), self->workers);
	write_number(PARAMETER("bytes"), self->bytes);
}

static int hold_heap_as_user(void *bytes)
{
	CHECK(!setuid(USER));
	return hold_heap(bytes);
}

static int init_as(void *uid)
{
	CHECK(!setuid(*(int *)uid));
	return -kgc_init(NULL);
}

static void end_holder(struct child *holder)
{
	kill(holder->pid, SIGKILL);
	child_wait(holder);
	wait_for_module_unused();
}

static void check_limit_of_one(const char *parameter)
{
	struct child holder, child;

	write_number(parameter, 1);
	start_holder(&holder, hold_heap_as_user, MIB);
	run_child(&child, init_as, &(int){ USER });
	CHECK(child.exit_code == EDQUOT && child_said(&child, "/sys/module/kgc/parameters"));
	run_child(&child, init_as, &(int){ USER + 1 });
	CHECK(child_succeeded(&child));
	end_holder(&holder);
	run_child(&child, init_as, &(int){ USER });
	CHECK(child_succeeded(&child));
}

TEST_F_TIMEOUT(quota, heaps_are_limited_for_each_user, QUOTA_TIMEOUT_S)
{
	check_limit_of_one(PARAMETER("heaps"));
}

TEST_F_TIMEOUT(quota, workers_are_limited_for_each_user, QUOTA_TIMEOUT_S)
{
	check_limit_of_one(PARAMETER("workers"));
}

static int init_with_minimum(void *options)
{
	CHECK(!setenv("KGC_OPTIONS", options, 1));
	return init_as(&(int){ USER });
}

/* The holder keeps the user's account open, so round two shows that round one has paid back. */
TEST_F_TIMEOUT(quota, huge_pages_count_as_bytes, QUOTA_TIMEOUT_S)
{
	struct child holder, child;

	write_number(PARAMETER("bytes"), 9 * MIB);
	start_holder(&holder, hold_heap_as_user, MIB);
	for (int round = 0; round < 2; round++) {
		run_child(&child, init_with_minimum, "min=8M");
		EXPECT_EQ(ENOMEM, child.exit_code);
		run_child(&child, init_with_minimum, "min=6M");
		EXPECT_TRUE(child_succeeded(&child));
	}
	end_holder(&holder);
}

/* Returns the errno of asking for 4 MiB at once, after twice that in garbage. */
static int allocate_as(void *uid)
{
	CHECK(!init_as(uid));
	for (int i = 0; i < 32; i++)
		CHECK(kgc_new_bytes(256 * KIB));
	return kgc_new_bytes(4 * MIB) ? 0 : errno;
}

TEST_F_TIMEOUT(quota, bytes_are_limited_for_each_user, QUOTA_TIMEOUT_S)
{
	struct child holder, child;

	write_number(PARAMETER("bytes"), 7 * MIB);
	start_holder(&holder, hold_heap_as_user, 3 * MIB);
	run_child(&child, allocate_as, &(int){ USER });
	EXPECT_EQ(ENOMEM, child.exit_code);
	run_child(&child, allocate_as, &(int){ USER + 1 });
	EXPECT_TRUE(child_succeeded(&child));
	end_holder(&holder);
	run_child(&child, allocate_as, &(int){ USER });
	EXPECT_TRUE(child_succeeded(&child));
}

#define LENT_BYTES	(4 * MIB)

static int pipe_ends[2];

static int lend_to_pipe_and_exit(void *unused)
{
	struct iovec lent = { .iov_len = LENT_BYTES };

	CHECK(!init_as(&(int){ USER }));
	lent.iov_base = kgc_new_bytes(LENT_BYTES);
	return vmsplice(pipe_ends[1], &lent, 1, 0) != LENT_BYTES;
}

TEST_F_TIMEOUT(quota, pages_in_a_pipe_count_until_it_lets_go, QUOTA_TIMEOUT_S)
{
	struct child child;

	write_number(PARAMETER("bytes"), 7 * MIB);
	ASSERT_EQ(0, pipe(pipe_ends));
	ASSERT_LT(0, fcntl(pipe_ends[1], F_SETPIPE_SZ, 2 * LENT_BYTES));
	run_child(&child, lend_to_pipe_and_exit, NULL);
	ASSERT_TRUE(child_succeeded(&child));
	run_child(&child, allocate_as, &(int){ USER });
	EXPECT_EQ(ENOMEM, child.exit_code);

	close(pipe_ends[0]);
	close(pipe_ends[1]);
	/* The module notices by itself, some time later. The case hangs if it never does. */
	do
		run_child(&child, allocate_as, &(int){ USER });
	while (child.exit_code == ENOMEM);
	EXPECT_TRUE(child_succeeded(&child));
}

TEST_HARNESS_MAIN
