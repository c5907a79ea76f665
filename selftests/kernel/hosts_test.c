// SPDX-License-Identifier: GPL-2.0
/*
 * A program that is linked with libkgc: which host it gets, what each does to the process,
 * and how each follows a container's limits.
 */
#include <sys/mount.h>
#include <sys/stat.h>

#include "lib/cgroup.h"
#include "lib/list.h"
#include "lib/test.h"
#include "lib/values.h"

#define GROUP		"kgc_hosts"
#define LENGTH		1000
#define USER		4002

/* The debug kernel checks nothing of libkgc's, and makes each of its page faults very slow. */
#define SKIP_ON_DEBUG_KERNEL() \
	do { \
		if (!strcmp(getenv("KGC_KERNEL") ?: "", "debug")) \
			SKIP(_exit(KSFT_SKIP), "the other kernels try libkgc's host"); \
	} while (0)

static int init_with(const char *options)
{
	CHECK(!setenv("KGC_OPTIONS", options, 1));
	return kgc_init(NULL);
}

static int count_threads(void)
{
	return read_number("/proc/self/status", "Threads:");
}

static uint64_t caught_signals(void)
{
	uint64_t caught = 0;

	for (int number = 1; number <= 64; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN)
			caught |= 1ULL << (number - 1);
	}
	return caught;
}

TEST(module_is_preferred_and_changes_nothing)
{
	uint64_t caught = caught_signals();

	if (is_native())
		SKIP(return, "there is no module");
	kgc_use_signal(SIGUSR1);
	make_heap(8 * MIB);
	recycle_heap();
	EXPECT_EQ(KGC_HOST_MODULE, heap_stats().host);
	EXPECT_EQ(1, count_threads());
	EXPECT_EQ(caught, caught_signals());
}

static int report_host(void *options)
{
	struct node *list;

	if (init_with(options))
		return 1;
	list = new_list(LENGTH, 3);
	recycle_heap();
	CHECK(list_intact(list, LENGTH) && list_moved(list) > LENGTH / 2);
	fprintf(stderr, "host %llu\n", heap_stats().host);
	return 0;
}

TEST(either_can_be_forced_and_is_named)
{
	struct child child;

	run_child(&child, report_host, "host=process,max=8M,log");
	EXPECT_TRUE(child_said(&child, "; host=process\n") && child_said(&child, "host 1"));
	if (is_native())
		return;
	run_child(&child, report_host, "host=module,max=8M,log");
	EXPECT_TRUE(child_said(&child, "; host=module\n") && child_said(&child, "host 0"));
}

static int report_host_in_empty_jail(void *options)
{
	char jail[] = "/dev/jail.XXXXXX";

	CHECK(mkdtemp(jail) && !chmod(jail, 0755) && !chroot(jail));
	become_nobody();
	return report_host(options);
}

TEST(process_hosts_where_there_is_no_device_no_proc_and_no_root)
{
	struct child child;

	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	run_child(&child, report_host_in_empty_jail, "max=8M");
	EXPECT_STREQ("host 1\n", child.errors);
	run_child(&child, report_host_in_empty_jail, "host=module");
	EXPECT_TRUE(child.exit_code && child_said(&child, "modprobe kgc"));
}

static void *spin(void *counts)
{
	struct node *list = new_list(LENGTH, 3);

	raise_count(counts);
	while (read_count(counts) < 2)
		;
	CHECK(list_intact(list, LENGTH));
	return NULL;
}

static void *spin_with_signals_blocked(void *counts)
{
	sigset_t all;

	sigfillset(&all);
	CHECK(!pthread_sigmask(SIG_SETMASK, &all, NULL));
	return spin(counts);
}

/* Only the signal can get the registers of a thread that spins. */
static uint64_t signals_taken_by(const char *options)
{
	uint64_t before = caught_signals();
	pthread_t thread;
	int counts = 0;

	CHECK(!init_with(options));
	thread = start_thread(spin_with_signals_blocked, &counts);
	wait_for_count(&counts, 1);
	recycle_heap();
	raise_count(&counts);
	join_thread(thread);
	return caught_signals() ^ before;
}

TEST(program_chooses_the_signal)
{
	SKIP_ON_DEBUG_KERNEL();
	kgc_use_signal(SIGUSR2);
	EXPECT_EQ(1ULL << (SIGUSR2 - 1), signals_taken_by("host=process,max=8M"));
}

TEST(options_override_that_choice)
{
	SKIP_ON_DEBUG_KERNEL();
	kgc_use_signal(SIGUSR2);
	EXPECT_EQ(1ULL << (40 - 1), signals_taken_by("host=process,max=8M,signal=40"));
}

static int handled;

static void count_signal(int number)
{
	raise_count(&handled);
}

TEST(signal_that_the_program_uses_is_passed_over)
{
	if (getenv("LD_PRELOAD"))
		SKIP(return, "tools/kgc-native hides handlers from libkgc");
	SKIP_ON_DEBUG_KERNEL();
	signal(SIGRTMAX - 2, count_signal);
	EXPECT_EQ(1ULL << (SIGRTMAX - 3 - 1), signals_taken_by("host=process,max=8M"));
	raise(SIGRTMAX - 2);
	EXPECT_EQ(1, read_count(&handled));
}

static int choose_bad_signals(void *unused)
{
	signal(SIGUSR1, count_signal);
	CHECK(init_with("host=process,signal=10") == -EBUSY);
	CHECK(init_with("host=process,signal=11") == -EINVAL);
	return 0;
}

TEST(signal_that_will_not_do_is_named)
{
	struct child child;

	run_child(&child, choose_bad_signals, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "signal 10 is in use"));
	EXPECT_TRUE(child_said(&child, "signal 11 is not real-time"));
}

static uintptr_t main_frame;

static void check_stack_and_count(int number)
{
	/* The collector's code runs on another stack. */
	CHECK(main_frame - (uintptr_t)__builtin_frame_address(0) < 256 * KIB);
	raise_count(&handled);
}

static void *send_signals(void *target)
{
	for (int sent = 0; sent < 100; sent++) {
		CHECK(!pthread_kill((pthread_t)target, SIGUSR1));
		wait_for_count(&handled, sent + 1);
	}
	return NULL;
}

TEST(handler_from_before_the_heap_stays_out_of_the_collector)
{
	pthread_t sender;

	SKIP_ON_DEBUG_KERNEL();
	main_frame = (uintptr_t)__builtin_frame_address(0);
	signal(SIGUSR1, check_stack_and_count);
	ASSERT_EQ(0, init_with("host=process,max=8M"));
	sender = start_thread(send_signals, (void *)pthread_self());
	while (read_count(&handled) < 100)
		collect_full(1);
	join_thread(sender);
	EXPECT_TRUE(signal(SIGUSR1, SIG_IGN) == check_stack_and_count);
}

FIXTURE(container) {
	char options[64];
};

FIXTURE_VARIANT(container) {
	const char *host;
};

FIXTURE_VARIANT_ADD(container, module) { "module" };
FIXTURE_VARIANT_ADD(container, process) { "process" };

FIXTURE_SETUP(container)
{
	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	snprintf(self->options, sizeof(self->options), "no_idle_trim,host=%s", variant->host);
	cgroup_create(GROUP);
	if (!strcmp(variant->host, "process"))
		SKIP_ON_DEBUG_KERNEL();
	cgroup_enter(GROUP);
}

FIXTURE_TEARDOWN_PARENT(container)
{
	if (is_guest())
		cgroup_remove(GROUP);
}

TEST_F(container, default_size_rises_with_the_limit)
{
	cgroup_write(GROUP, "memory.max", 32 * MIB);
	ASSERT_EQ(0, init_with(self->options));
	EXPECT_EQ(24 * MIB, heap_stats().max_bytes);
	EXPECT_EQ(NULL, kgc_new_bytes(26 * MIB));
	cgroup_write(GROUP, "memory.max", 128 * MIB);
	EXPECT_NE(NULL, kgc_new_bytes(26 * MIB));
	EXPECT_EQ(96 * MIB, heap_stats().max_bytes);
}

TEST_F(container, percentage_is_of_the_limit_as_it_rises)
{
	cgroup_write(GROUP, "memory.max", 40 * MIB);
	ASSERT_EQ(0, init_with(strcat(self->options, ",max=50%")));
	EXPECT_EQ(20 * MIB, heap_stats().max_bytes);
	cgroup_write(GROUP, "memory.max", 80 * MIB);
	collect_minor(1);
	EXPECT_EQ(40 * MIB, heap_stats().max_bytes);
}

TEST_F(container, size_in_bytes_stays)
{
	cgroup_write(GROUP, "memory.max", 32 * MIB);
	ASSERT_EQ(0, init_with(strcat(self->options, ",max=8Mi")));
	cgroup_write(GROUP, "memory.max", 128 * MIB);
	collect_minor(1);
	EXPECT_EQ(8 * MIB, heap_stats().max_bytes);
}

TEST_F(container, live_data_past_the_limit_is_refused_and_nobody_is_killed)
{
	const size_t limit = 16 * MIB, bytes = 16 * KIB;
	struct values *values;
	size_t count = 0;
	char *value;

	cgroup_write(GROUP, "memory.max", limit);
	ASSERT_EQ(0, init_with(strcat(self->options, ",max=64M")));
	values = new_values(limit / bytes, 16, 16);
	while ((value = kgc_new_bytes(bytes))) {
		ASSERT_LT(count, values->count);
		kgc_store(&values->at[count++], value);
	}
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_GE(count * bytes, limit / 2);
}

TEST_F(container, user_in_a_cpuset_gets_a_heap)
{
	cgroup_write(GROUP, "cpuset.cpus", 0);
	ASSERT_EQ(0, setuid(USER));
	ASSERT_EQ(0, report_host(strcat(self->options, ",max=8M")));
	EXPECT_EQ(2, cgroup_read(GROUP, "pids.current", ""));
}

TEST_F(container, cpu_quota_bounds_the_workers_of_libkgc)
{
	struct values *values;

	if (strcmp(variant->host, "process"))
		SKIP(return, "the module goes by affinity alone");
	cgroup_write(GROUP, "cpu.max", 100000);
	ASSERT_EQ(0, init_with(strcat(self->options, ",max=64M")));
	values = new_values(50000, 16, 16);
	collect_full(6);
	EXPECT_EQ(1, heap_stats().workers);
	kgc_keep_alive(values);
}

static void put_file(const char *path, uint64_t number)
{
	CHECK(!close(creat(path, 0644)));
	write_number(path, number);
}

/* The guests have only cgroup v2, so these files stand in for a container's view of v1. */
TEST(legacy_cgroup_sets_the_default_size)
{
	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	ASSERT_EQ(0, unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL));
	ASSERT_EQ(0, mkdir("/sys/fs/cgroup/memory", 0755));
	put_file("/sys/fs/cgroup/memory/tasks", getpid());
	put_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", 64 * MIB);
	put_file("/sys/fs/cgroup/memory/memory.usage_in_bytes", MIB);
	ASSERT_EQ(0, init_with("host=process"));
	EXPECT_EQ(48 * MIB, heap_stats().max_bytes);
}

TEST_HARNESS_MAIN
