// SPDX-License-Identifier: GPL-2.0
/*
 * What daemons and their supervisors do to a process: descriptors, jails and rlimits.
 */
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/list.h"
#include "lib/test.h"

#define LENGTH		1000
#define FIRST_OWN_FD	3
#define MANY_FDS	64

static bool heap_works(struct node *list)
{
	recycle_heap();
	return list_intact(list, LENGTH) && list_intact(new_list(LENGTH, 1), LENGTH);
}

static int start_without_streams(void *unused)
{
	int errors = dup(STDERR_FILENO);

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		close(fd);
	make_heap(8 * MIB);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CHECK(dup2(errors, fd) == fd);
	return kgc_finalizer_fd() <= STDERR_FILENO || !heap_works(new_list(LENGTH, 1));
}

TEST(standard_streams_are_left_to_the_program)
{
	struct child child;

	run_child(&child, start_without_streams, NULL);
	EXPECT_TRUE(child_succeeded(&child));
}

/* Closes all above the standard streams, and gives the first @count numbers to @path. */
static void replace_descriptors(const char *path, int count)
{
	for (int fd = FIRST_OWN_FD; fd < FIRST_OWN_FD + MANY_FDS; fd++)
		close(fd);
	for (int fd = FIRST_OWN_FD; fd < FIRST_OWN_FD + count; fd++)
		CHECK(open(path, O_RDWR) >= FIRST_OWN_FD);
}

FIXTURE(closed) {
};

/* Files differ in how they refuse an ioctl that they do not know. */
FIXTURE_VARIANT(closed) {
	const char *path;
	int count;
};

FIXTURE_VARIANT_ADD(closed, and_left) { "/dev/null", 0 };
FIXTURE_VARIANT_ADD(closed, for_a_file_that_says_enotty) { "/dev/null", MANY_FDS };
FIXTURE_VARIANT_ADD(closed, for_a_file_that_says_einval) { "/dev/urandom", MANY_FDS };

FIXTURE_SETUP(closed)
{
}

FIXTURE_TEARDOWN(closed)
{
}

static void *use_heap(void *unused)
{
	CHECK(list_intact(new_list(LENGTH, 1), LENGTH));
	return NULL;
}

TEST_F(closed, heap_goes_on)
{
	struct node *list;

	make_heap(8 * MIB);
	list = new_list(LENGTH, 1);
	replace_descriptors(variant->path, variant->count);
	EXPECT_TRUE(heap_works(list));
	replace_descriptors(variant->path, variant->count);
	join_thread(start_thread(use_heap, NULL));
	replace_descriptors(variant->path, variant->count);
	ASSERT_EQ(0, kgc_init(NULL));
	EXPECT_TRUE(heap_works(list));
}

static NOINLINE void drop_finalizable(void)
{
	CHECK(!kgc_finalize(new_node(1)));
}

TEST_F(closed, finalizers_get_a_new_descriptor)
{
	struct pollfd wanted = { .events = POLLIN };

	make_heap(8 * MIB);
	replace_descriptors(variant->path, variant->count);
	wanted.fd = kgc_finalizer_fd();
	EXPECT_EQ(0, poll(&wanted, 1, 0));
	drop_finalizable();
	surviving_bytes();
	EXPECT_EQ(1, poll(&wanted, 1, 0));
	EXPECT_EQ(POLLIN, wanted.revents);
}

static int count_closed(void *unused)
{
	int closed = 0;

	for (int fd = FIRST_OWN_FD; fd < FIRST_OWN_FD + MANY_FDS; fd++)
		closed += fcntl(fd, F_GETFD) < 0;
	return closed;
}

TEST(child_keeps_the_file_that_has_the_heaps_old_number)
{
	struct child child;

	make_heap(8 * MIB);
	replace_descriptors("/dev/null", MANY_FDS);
	run_child(&child, count_closed, NULL);
	EXPECT_TRUE(child_succeeded(&child));
}

TEST(file_that_has_the_heaps_old_number_is_not_written)
{
	char path[] = "/tmp/daemon.XXXXXX";
	struct stat file;

	/* Under stress libkgc has a second descriptor, which it maps. */
	ASSERT_EQ(0, setenv("KGC_OPTIONS", "stress=1000", 1));
	make_heap(8 * MIB);
	ASSERT_LE(0, mkstemp(path));
	replace_descriptors(path, MANY_FDS);
	drop_finalizable();
	surviving_bytes();
	EXPECT_NE(NULL, kgc_next_finalized());
	EXPECT_EQ(0, stat(path, &file) || file.st_size);
	EXPECT_EQ(0, unlink(path));
}

static NOINLINE bool holds_list_at_depth(int frames)
{
	volatile char frame[64 * KIB];

	frame[0] = frames ? holds_list_at_depth(frames - 1) : heap_works(new_list(LENGTH, 1));
	return frame[0];
}

TEST(starts_without_proc)
{
	char jail[] = "/dev/jail.XXXXXX";
	struct stat device;

	/* Only a guest's /dev is free to be written, and only root may change its root. */
	if (!getenv("KGC_MODULE"))
		SKIP(return, "only in a guest of kgc-vm");
	ASSERT_EQ(0, stat("/dev/kgc", &device));
	ASSERT_TRUE(mkdtemp(jail) && !chroot(jail) && !mkdir("/dev", 0755));
	ASSERT_EQ(0, mknod("/dev/kgc", device.st_mode, device.st_rdev));
	make_heap(8 * MIB);
	EXPECT_TRUE(holds_list_at_depth(16));
	join_thread(start_thread(use_heap, NULL));
}

static void set_limit(int resource, size_t bytes)
{
	CHECK(!setrlimit(resource, &(struct rlimit){ bytes, bytes }));
}

TEST(default_heap_fits_the_address_limit)
{
	set_limit(RLIMIT_AS, 2048 * MIB);
	ASSERT_EQ(0, kgc_init(NULL));
	EXPECT_GE(heap_stats().max_bytes, 64 * MIB);
	EXPECT_TRUE(heap_works(new_list(LENGTH, 1)));
	EXPECT_NE(NULL, malloc(256 * MIB));
}

static int exceed_address_limit(void *unused)
{
	set_limit(RLIMIT_AS, 1024 * MIB);
	return kgc_init(&(struct kgc_config){ .max_bytes = 512 * MIB }) != -ENOMEM;
}

TEST(address_limit_is_named)
{
	struct child child;

	run_child(&child, exceed_address_limit, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "ulimit -v"));
}

static int init_after_mlockall(void *unused)
{
	if (!getuid()) {
		set_limit(RLIMIT_MEMLOCK, 8 * MIB);
		become_nobody();
	}
	CHECK(!mlockall(MCL_FUTURE));
	return kgc_init(&(struct kgc_config){ .max_bytes = 8 * MIB }) ? EAGAIN :
	       !heap_works(new_list(LENGTH, 1));
}

TEST(mlockall_as_a_user_works_or_is_named)
{
	struct child child;

	run_child(&child, init_after_mlockall, NULL);
	EXPECT_TRUE(is_native() ? child_succeeded(&child) :
		    child.exit_code == EAGAIN && child_said(&child, "mlockall()"));
}

static NOINLINE void make_large_garbage(void)
{
	memset(kgc_new_bytes(4 * MIB), 0xdb, 4 * MIB);
}

TEST(memory_that_was_locked_comes_back_zeroed)
{
	char *large;

	make_heap(16 * MIB);
	make_large_garbage();
	if (mlockall(MCL_CURRENT | MCL_FUTURE))
		SKIP(return, "this user may not lock so much");
	scrub_stack();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LT(heap_stats().bytes_committed, 4 * MIB);
	large = kgc_new_bytes(4 * MIB);
	EXPECT_EQ(NULL, memchr(large, 0xdb, 4 * MIB));
}

TEST_HARNESS_MAIN
