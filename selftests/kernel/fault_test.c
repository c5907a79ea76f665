// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel that fails allocations, kills, freezes, loses a CPU and reloads the
 * module. process_test kills the owner in each phase. For a long run:
 *
 *	KGC_FAULT_EVERY=1	leave out no allocation of a long series
 *	KGC_RELOADS		how often to unload and load the module
 */
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/cgroup.h"
#include "lib/list.h"
#include "lib/module.h"
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"

#define LENGTH		1000
#define GROUP		"faults"
#define PAIRS		16
#define BALLAST		(6 * MIB)
#define OWN_NTH		"/proc/thread-self/fail-nth"
#define SLABS		"/sys/kernel/debug/failslab/"
#define PAGES		"/sys/kernel/debug/fail_page_alloc/"
#define JOIN_CGROUPS	"/sys/module/kgc/parameters/join_cgroups"
#define CPU_ONLINE	"/sys/devices/system/cpu/cpu1/online"
#define LONG_TIMEOUT	(env_number("KGC_FAULT_EVERY", 0) ? 3600 : 300)

/* Looks at the start of a file, which may be gone. */
static bool file_says(const char *path, const char *text)
{
	char start[64];

	return read_text(path, start, sizeof(start)) && strstr(start, text);
}

/* Only the tasks that are marked for it see any failure. */
static void set_failures(int percent)
{
	write_number(SLABS "probability", percent);
	write_number(PAGES "probability", percent);
}

FIXTURE(failing) {
};

FIXTURE_SETUP(failing)
{
	static const struct {
		const char *path;
		int value;
	} settings[] = {
		{ SLABS "ignore-gfp-wait", 0 }, { SLABS "verbose", 0 }, { SLABS "times", INT_MAX },
		{ PAGES "ignore-gfp-wait", 0 }, { PAGES "verbose", 0 }, { PAGES "times", INT_MAX },
		{ SLABS "task-filter", 1 }, { PAGES "task-filter", 1 }, { PAGES "min-order", 0 },
		{ "/sys/kernel/debug/fail_usercopy/verbose", 0 },
	};

	if (!is_guest() || access(OWN_NTH, W_OK))
		SKIP(return, "only the debug kernel injects faults");
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		write_number(settings[i].path, settings[i].value);
}

FIXTURE_TEARDOWN_PARENT(failing)
{
	if (is_guest() && !access(OWN_NTH, W_OK))
		set_failures(0);
}

/* Ends a countdown. Returns whether it had reached its fault. Either access may be that. */
static bool disarm(int fd)
{
	char left[16] = "";
	bool struck = pread(fd, left, sizeof(left) - 1, 0) > 0 && !atoi(left);

	while (pwrite(fd, "0", 1, 0) != 1)
		CHECK(errno == EFAULT || errno == ENOMEM);
	return struck;
}

static void arm(int fd, int nth)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%d", nth);

	CHECK(pwrite(fd, text, length, 0) == length);
}

/**
 * struct attempt - one ioctl, whose allocations and copies fail in turn
 * @fd: Where to make it.
 * @request: Which.
 * @arg: Its struct.
 * @nth: The one to fail now.
 * @struck: Whether the call got that far.
 * @refusals: How often it has failed.
 */
struct attempt {
	int fd;
	unsigned long request;
	void *arg;
	int nth;
	bool struck;
	int refusals;
};

/* No page of the thread may fault while it is armed, so the first round goes unarmed. */
static int attempt_once(struct attempt *attempt)
{
	int err, fd = open(OWN_NTH, O_RDWR);

	arm(fd, 0);
	raw_ioctl(-1, 0, NULL);
	disarm(fd);
	arm(fd, attempt->nth);
	err = raw_ioctl(attempt->fd, attempt->request, attempt->arg);
	attempt->struck = disarm(fd);
	close(fd);
	CHECK(!err || (attempt->struck && (err == ENOMEM || err == EFAULT)));
	attempt->refusals += err == ENOMEM;
	return err;
}

/* Returns false once a call has ended before its fault. A quick run thins a long series out. */
static bool next_fault(struct attempt *attempt)
{
	int nth = attempt->nth;

	attempt->nth += 1 + (env_number("KGC_FAULT_EVERY", 0) || nth < 48 ? 0 : nth / 2);
	return attempt->struck || !nth;
}

TEST_F_TIMEOUT(failing, creating_a_heap, LONG_TIMEOUT)
{
	struct kgc_ioc_init init = {
		.size = sizeof(init), .max_bytes = 256 * MIB, .min_bytes = 2 * MIB,
	};
	struct attempt attempt = { .request = KGC_IOC_INIT, .arg = &init };

	while (next_fault(&attempt)) {
		attempt.fd = open_device();
		attempt_once(&attempt);
		close(attempt.fd);
	}
	TH_LOG("under %d faults, %d refusals", attempt.nth, attempt.refusals);
	EXPECT_GT(attempt.refusals, 1);
	wait_for_module_unused();
}

static void *attempt_attach(void *arg)
{
	struct kgc_ioc_attach attach = {
		.size = sizeof(attach),
		.stack_start = (uintptr_t)&arg,
		.stack_end = (uintptr_t)(&arg + 1),
	};
	struct attempt *attempt = arg;

	attempt->arg = &attach;
	if (attempt_once(attempt) == ENOMEM)
		CHECK(RAW_CALL(attempt->fd, KGC_IOC_SYNC, kgc_ioc_plain) == ESRCH);
	CHECK(!raw_ioctl(attempt->fd, KGC_IOC_ATTACH, &attach));
	return NULL;
}

TEST_F_TIMEOUT(failing, attaching_a_thread, LONG_TIMEOUT)
{
	struct attempt attempt = { .fd = open_heap(8 * MIB), .request = KGC_IOC_ATTACH };

	while (next_fault(&attempt))
		join_thread(start_thread(attempt_attach, &attempt));
	EXPECT_GT(attempt.refusals, 0);
	collect_full(1);
	EXPECT_EQ(1, heap_stats().threads);
}

static int sweep(int fd, unsigned long request, void *arg)
{
	struct attempt attempt = { .fd = fd, .request = request, .arg = arg };

	while (next_fault(&attempt))
		attempt_once(&attempt);
	return attempt.refusals;
}

TEST_F_TIMEOUT(failing, calls_that_keep_records, LONG_TIMEOUT)
{
	int fd = open_heap(8 * MIB);
	struct node *list = new_list(LENGTH, 1);
	struct kgc_slot_run run = { 0, 1, KGC_SLOT_REF };
	struct kgc_ioc_type type = {
		.size = sizeof(type), .fixed_bytes = 8, .nr_runs = 1, .runs = (uintptr_t)&run,
		.name = "one slot",
	};
	struct kgc_ioc_object object = { sizeof(object), 0, (uintptr_t)list };
	struct kgc_ioc_stack_add range = {
		.size = sizeof(range),
		.start = (uintptr_t)&run,
		.end = (uintptr_t)(&run + 1),
	};
	struct kgc_stats stats = { .size = sizeof(stats) };

	EXPECT_GT(sweep(fd, KGC_IOC_TYPE_ADD, &type), 0);
	EXPECT_GT(sweep(fd, KGC_IOC_FINALIZE, &object), 0);
	EXPECT_GT(sweep(fd, KGC_IOC_STATS, &stats), 0);
	/* Each allocation of these has a second attempt, so a single fault refuses neither. */
	sweep(fd, KGC_IOC_STACK_ADD, &range);
	sweep(fd, KGC_IOC_PIN, &object);
	recycle_heap();
	EXPECT_TRUE(list_intact(list, LENGTH));
	EXPECT_EQ(1, heap_stats().pins);
}

/* A commit that fails costs a cycle, after which the call tries again. */
TEST_F_TIMEOUT(failing, committing_memory, LONG_TIMEOUT)
{
	static const size_t sizes[] = { 16, MIB + 8 };
	int fd = open_heap(8 * MIB);
	struct kgc_ioc_alloc alloc = { .size = sizeof(alloc) };

	alloc.type = header_of(kgc_new_bytes(1)) >> KGC_HEADER_TYPE_SHIFT & KGC_HEADER_TYPE_MASK;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct attempt attempt = { .fd = fd, .request = KGC_IOC_ALLOC, .arg = &alloc };

		alloc.bytes = sizes[i];
		while (next_fault(&attempt)) {
			own_block()->handed = 0;
			ASSERT_EQ(0, kgc_trim());
			attempt_once(&attempt);
		}
		EXPECT_EQ(0, attempt.refusals);
	}
	EXPECT_GT(heap_stats().stall_delays.count, 2);
	own_block()->handed = 0;
	scrub_stack();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LT(heap_stats().bytes_committed, 3 * MIB);
}

/* Opens a file in the /proc directory of this heap's first collector thread. */
static int open_drivers(const char *file)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", find_driver(getpid()), file);
	fd = open(path, O_RDWR);
	CHECK(fd >= 0);
	return fd;
}

struct table {
	KGC_REF(struct kgc_ephemeron) pairs[PAIRS];
};

KGC_DEFINE_TYPE(table_type, struct table, pairs);

/* A full cycle over young garbage, weak slots and ephemerons needs every kind of memory. */
static void collect_while_armed(int fd, int nth)
{
	struct table *table = kgc_new(&table_type);
	struct node *list = new_list(LENGTH, 1);

	CHECK(table);
	for (int i = 0; i < PAIRS; i++)
		kgc_store(&table->pairs[i], kgc_new_ephemeron(list_at(list, 50 + i), new_node(i)));
	arm(fd, nth);
	collect_full(1);
	CHECK(list_intact(list, LENGTH));
	for (int i = 0; i < PAIRS; i++)
		CHECK(node_intact(kgc_ephemeron_get(kgc_load(&table->pairs[i])), i));
}

TEST_F_TIMEOUT(failing, each_allocation_of_a_cycle, LONG_TIMEOUT)
{
	struct attempt attempt = {};
	int fd;

	make_heap(8 * MIB);
	fd = open_drivers("fail-nth");
	while (next_fault(&attempt)) {
		ASSERT_EQ(0, kgc_trim());
		collect_while_armed(fd, attempt.nth);
		attempt.struck = disarm(fd);
	}
	TH_LOG("under %d allocations", attempt.nth);
	EXPECT_GT(attempt.nth, 5);
}

TEST_F_TIMEOUT(failing, many_allocations_of_many_cycles, LONG_TIMEOUT)
{
	int fd;

	make_heap(8 * MIB);
	fd = open_drivers("make-it-fail");
	set_failures(100);
	collect_while_armed(fd, 1);
	EXPECT_EQ(0, heap_stats().objects_copied);
	for (int percent = 90; percent; percent -= env_number("KGC_FAULT_EVERY", 0) ? 1 : 10) {
		set_failures(percent);
		collect_while_armed(fd, 1);
		ASSERT_EQ(0, kgc_trim());
	}
	EXPECT_GT(heap_stats().bytes_returned, 0);
}

#define NO_COPY	2

static int use_the_copy(void *list)
{
	if (kgc_attach())
		return NO_COPY;
	collect_full(1);
	return !list_intact(list, LENGTH);
}

/* Returns whether the child had a copy. */
static bool fork_while_armed(int fd, int nth, struct node *list)
{
	struct child child;

	arm(fd, nth);
	run_child(&child, use_the_copy, list);
	CHECK(child.exit_code == NO_COPY || child_succeeded(&child));
	return child.exit_code != NO_COPY;
}

TEST_F_TIMEOUT(failing, each_allocation_of_a_copy_for_a_child, LONG_TIMEOUT)
{
	struct attempt attempt = {};
	struct node *list;
	int fd;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "fork=copy", 1));
	make_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	ASSERT_EQ(0, kgc_pin(list) || kgc_queue_watch(kgc_queue_create(-1), list));
	collect_full(2);
	fd = open_drivers("fail-nth");
	while (next_fault(&attempt)) {
		attempt.refusals += !fork_while_armed(fd, attempt.nth, list);
		attempt.struck = disarm(fd);
	}
	EXPECT_GT(attempt.refusals, 3);
	recycle_heap();
	EXPECT_TRUE(list_intact(list, LENGTH));
}

TEST_F_TIMEOUT(failing, each_allocation_of_making_a_member, LONG_TIMEOUT)
{
	struct kgc_ioc_fork member = { .size = sizeof(member) };
	struct attempt attempt = { .request = KGC_IOC_FORK, .arg = &member };
	static uint64_t words[8];
	struct kgc_stack range;
	struct node *list;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "fork=share", 1));
	attempt.fd = open_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	ASSERT_EQ(0, kgc_pin(list) || kgc_stack_register(&range, words, sizeof(words)));
	while (next_fault(&attempt))
		if (!attempt_once(&attempt))
			close(member.out_fd);
	EXPECT_GT(attempt.refusals, 3);
	recycle_heap();
	EXPECT_TRUE(list_intact(list, LENGTH));
	EXPECT_EQ(1, heap_stats().members);
	EXPECT_EQ(1, heap_stats().pins);
}

TEST_F_TIMEOUT(failing, each_allocation_of_asking_for_a_copy_and_taking_it, LONG_TIMEOUT)
{
	struct kgc_ioc_fork copy = { .size = sizeof(copy) };
	struct kgc_ioc_plain plain = { .size = sizeof(plain) };
	struct attempt asking = { .request = KGC_IOC_FORK, .arg = &copy };
	struct attempt taking = { .request = KGC_IOC_INHERIT, .arg = &plain };
	struct node *list;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "fork=copy", 1));
	asking.fd = open_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	while (next_fault(&asking))
		if (!attempt_once(&asking))
			close(copy.out_fd);
	while (next_fault(&taking)) {
		struct attempt *shared = map_shared(sizeof(*shared));
		int status;

		ASSERT_EQ(0, raw_ioctl(asking.fd, KGC_IOC_FORK, &copy));
		taking.fd = copy.out_fd;
		/* This runs no handlers. */
		if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
			attempt_once(&taking);
			*shared = taking;
			_exit(0);
		}
		ASSERT_TRUE(wait(&status) > 0 && !status);
		taking = *shared;
		munmap(shared, sizeof(*shared));
		close(copy.out_fd);
	}
	EXPECT_GT(asking.refusals, 0);
	EXPECT_GT(taking.refusals, 0);
	recycle_heap();
	EXPECT_TRUE(list_intact(list, LENGTH));
}

/* A child works in a cgroup, which shows whether its threads and memory have gone. */
FIXTURE(cgroup) {
	int *cycles;	/* shared with the child */
};

FIXTURE_SETUP(cgroup)
{
	if (!is_guest())
		SKIP(return, "only in a guest of kgc-vm");
	self->cycles = map_shared(sizeof(int));
	cgroup_create(GROUP);
}

/* The programs that follow share this boot. */
FIXTURE_TEARDOWN_PARENT(cgroup)
{
	if (!is_guest())
		return;
	if (!access(CPU_ONLINE, W_OK))
		write_number(CPU_ONLINE, 1);
	write_number(JOIN_CGROUPS, 1);
	cgroup_write(GROUP, "cgroup.kill", 1);
	wait_for_module_unused();
	while (cgroup_read(GROUP, "cgroup.events", "populated "))
		usleep(1000);
	/* Less than one heap's ballast: the rest is the kernel's caches and batches. */
	EXPECT_LT(cgroup_read(GROUP, "memory.current", ""), BALLAST / 2);
	cgroup_remove(GROUP);
}

static void make_heap_in_cgroup(void)
{
	cgroup_enter(GROUP);
	make_heap(4 * BALLAST);
	CHECK(!kgc_pin(kgc_new_bytes(BALLAST)));
	CHECK(cgroup_read(GROUP, "memory.current", "") > BALLAST);
}

/* The handshake that changes the colours is the last before the copying. */
static int starve_in_mid_copy(void *unused)
{
	struct stepper stepper;
	struct node *list;
	uint64_t colours;
	int limit;

	make_heap_in_cgroup();
	limit = open("/sys/fs/cgroup/" GROUP "/memory.max", O_WRONLY);
	list = new_list(scaled(40, 10) * LENGTH, 1);
	stepper_start(&stepper, false);
	for (colours = own_block()->good_colours; own_block()->good_colours == colours; kgc_poll())
		CHECK(stepper_next(&stepper));
	stepper_release(&stepper);
	CHECK(write(limit, "1M", 2) == 2);
	kgc_keep_alive(list);
	return 1;
}

TEST_F(cgroup, oom_killer_strikes_in_mid_copy)
{
	struct child child;

	run_child(&child, starve_in_mid_copy, NULL);
	EXPECT_EQ(SIGKILL, child.signal)
		TH_LOG("%s", child.errors);
	EXPECT_GT(cgroup_read(GROUP, "memory.events", "oom_kill "), 0);
}

static int keep_compacting(void *cycles)
{
	struct collector collector;

	make_heap_in_cgroup();
	collector_start(&collector, 2);
	for (int seen = 0;; seen = read_count(&collector.cycles)) {
		struct node *list = new_list(LENGTH, 1);

		while (read_count(&collector.cycles) < seen + 2)
			CHECK(list_intact(list, LENGTH));
		raise_count(cycles);
	}
}

static void wait_for_progress(const int *cycles)
{
	wait_for_count(cycles, read_count(cycles) + 2);
}

static bool was_alive(struct child *child)
{
	kill(child->pid, SIGKILL);
	child_wait(child);
	return child->signal == SIGKILL || child_succeeded(child);
}

TEST_F(cgroup, cpu_goes_offline_and_comes_back)
{
	struct child child;

	if (access(CPU_ONLINE, W_OK))
		SKIP(return, "there is no second CPU");
	child_start(&child, keep_compacting, self->cycles);
	for (size_t change = 0; change < scaled(6, 2); change++) {
		wait_for_progress(self->cycles);
		write_number(CPU_ONLINE, change % 2);
	}
	wait_for_progress(self->cycles);
	EXPECT_TRUE(was_alive(&child));
}

static void await_frozen(const char *group)
{
	while (!cgroup_read(group, "cgroup.events", "frozen "))
		usleep(1000);
}

static bool driver_says(pid_t owner, const char *file, const char *text)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", find_driver(owner), file);
	return file_says(path, text);
}

/* A driver with nothing to do gets there at its next tick. */
static void await_pause(pid_t owner)
{
	while (!driver_says(owner, "wchan", "kgc_freezer_pause"))
		usleep(1000);
}

static void stop_all_work(pid_t owner)
{
	cgroup_write(GROUP, "cgroup.freeze", 1);
	await_frozen(GROUP);
	await_pause(owner);
}

TEST_F(cgroup, collector_pauses_with_it_and_comes_back_and_can_be_killed_there)
{
	struct child child;

	child_start(&child, keep_compacting, self->cycles);
	for (int round = 0; round < 3; round++) {
		cgroup_write(GROUP, "cgroup.freeze", 0);
		wait_for_progress(self->cycles);
		EXPECT_TRUE(driver_says(child.pid, "cgroup", GROUP));
		stop_all_work(child.pid);
	}
	EXPECT_TRUE(was_alive(&child));
}

static int sleep_with_heaps(void *started)
{
	make_heap_in_cgroup();
	if (!fork())
		make_heap(BALLAST);
	raise_count(started);
	return pause();
}

/* The program has stopped long before the collector's threads are gone. */
TEST_F(cgroup, freezing_completes_with_several_idle_heaps)
{
	struct child child;

	child_start(&child, sleep_with_heaps, self->cycles);
	wait_for_count(self->cycles, 2);
	cgroup_write(GROUP, "cgroup.freeze", 1);
	await_frozen(GROUP);
	cgroup_write(GROUP, "cgroup.kill", 1);
	EXPECT_TRUE(was_alive(&child));
}

TEST_F(cgroup, collector_goes_on_when_its_owner_is_moved_out_of_the_freeze)
{
	struct child child;

	child_start(&child, keep_compacting, self->cycles);
	wait_for_progress(self->cycles);
	stop_all_work(child.pid);
	cgroup_write("", "cgroup.procs", child.pid);
	wait_for_progress(self->cycles);
	EXPECT_TRUE(was_alive(&child));
}

TEST_F(cgroup, collector_that_was_kept_outside_pauses_and_stays_there)
{
	struct child child;

	write_number(JOIN_CGROUPS, 0);
	child_start(&child, keep_compacting, self->cycles);
	wait_for_progress(self->cycles);
	stop_all_work(child.pid);
	cgroup_write(GROUP, "cgroup.freeze", 0);
	wait_for_progress(self->cycles);
	EXPECT_FALSE(driver_says(child.pid, "cgroup", GROUP));
	EXPECT_TRUE(was_alive(&child));
}

static int compact_once(void *unused)
{
	struct node *list;

	make_heap_in_cgroup();
	list = new_list(LENGTH, 1);
	collect_full(1);
	return !list_intact(list, LENGTH);
}

static unsigned long reloads(void)
{
	return env_number("KGC_RELOADS", scaled(8, 2));
}

TEST_F_TIMEOUT(cgroup, module_is_reloaded_between_heaps, 30 + 10 * reloads())
{
	int module = open(getenv("KGC_MODULE"), O_RDONLY);
	struct child child;

	for (unsigned long i = 0; i < reloads(); i++) {
		wait_for_module_unused();
		ASSERT_EQ(0, syscall(SYS_delete_module, "kgc", O_NONBLOCK));
		ASSERT_EQ(0, syscall(SYS_finit_module, module, "", 0));
		ASSERT_EQ(0, chmod("/dev/kgc", 0666));
		run_child(&child, compact_once, NULL);
		ASSERT_TRUE(child_succeeded(&child));
	}
}

TEST_HARNESS_MAIN
