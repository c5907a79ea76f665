// SPDX-License-Identifier: GPL-2.0
/*
 * Objects whose pages the kernel looks up or holds: futexes, direct I/O and io_uring.
 */
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "lib/list.h"
#include "lib/test.h"

#define BLOCK_BYTES	(64 * KIB)

FIXTURE(pages) {
	char *block;
};

FIXTURE_VARIANT(pages) {
	size_t min_bytes;
};

FIXTURE_VARIANT_ADD(pages, small) { 0 };
FIXTURE_VARIANT_ADD(pages, huge) { 8 * MIB };

/* A pinned block that is aligned to a page, in a region of the minimum heap if there is one. */
FIXTURE_SETUP(pages)
{
	struct kgc_config config = { .max_bytes = 512 * MIB, .min_bytes = variant->min_bytes };
	size_t page = getpagesize();
	char *object;

	ASSERT_EQ(0, kgc_init(&config));
	object = kgc_new_bytes(BLOCK_BYTES + page);
	ASSERT_EQ(0, kgc_pin(object));
	self->block = object + -(uintptr_t)object % page;
}

FIXTURE_TEARDOWN(pages)
{
}

static long futex(void *word, int operation, int value)
{
	return syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}

static void *wait_on(void *word)
{
	while (futex(word, FUTEX_WAIT, 0))
		CHECK(errno == EINTR);
	return NULL;
}

/* C++20's atomic::wait() makes these calls, without FUTEX_PRIVATE_FLAG. */
TEST_F(pages, shared_futex_wakes_its_own_waiter)
{
	pthread_t thread = start_thread(wait_on, self->block);
	long woken;

	do {
		ASSERT_EQ(0, futex(self->block + getpagesize(), FUTEX_WAKE, 1));
		woken = futex(self->block, FUTEX_WAKE, 1);
	} while (!woken && !sched_yield());
	ASSERT_EQ(1, woken);
	join_thread(thread);
}

static void *lock_and_exit(void *mutex)
{
	CHECK(!pthread_mutex_lock(mutex));
	return NULL;
}

TEST_F(pages, robust_shared_mutex_is_waited_for_and_recovered)
{
	pthread_mutex_t *mutex = (pthread_mutex_t *)self->block;
	pthread_mutexattr_t attr;
	pthread_t thread;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	ASSERT_EQ(0, pthread_mutex_init(mutex, &attr) || pthread_mutex_lock(mutex));
	thread = start_thread(lock_and_exit, mutex);
	/* Its futex is the first word in glibc, and the second in musl. */
	while (!((read_count((int *)mutex) | read_count((int *)mutex + 1)) & FUTEX_WAITERS))
		sched_yield();
	collect_full(1);
	ASSERT_EQ(0, pthread_mutex_unlock(mutex));
	join_thread(thread);
	EXPECT_EQ(EOWNERDEAD, pthread_mutex_lock(mutex));
}

static void fill(char *block)
{
	for (size_t i = 0; i < BLOCK_BYTES; i++)
		block[i] = i % 251;
}

/* This program's own file lies on a real file system, or in a guest on one that passes I/O on. */
TEST_F(pages, direct_io_reads_into_an_object)
{
	int direct = open("/proc/self/exe", O_RDONLY | O_DIRECT);
	static char expected[BLOCK_BYTES];

	if (direct < 0)
		SKIP(return, "the file system has no O_DIRECT");
	fill(self->block);
	ASSERT_EQ(BLOCK_BYTES, read(open("/proc/self/exe", O_RDONLY), expected, BLOCK_BYTES));
	ASSERT_EQ(BLOCK_BYTES, read(direct, self->block, BLOCK_BYTES));
	recycle_heap();
	EXPECT_EQ(0, memcmp(expected, self->block, BLOCK_BYTES));
}

static void *map_ring(int ring, size_t bytes, off_t part)
{
	void *address = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	CHECK(address != MAP_FAILED);
	return address;
}

/* The only request of a new ring. */
static void read_fixed(int ring, const struct io_uring_params *params, int fd, char *block)
{
	char *queue = map_ring(ring, params->sq_off.array + sizeof(__u32), IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = map_ring(ring, sizeof(*request), IORING_OFF_SQES);

	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_READ_FIXED, .fd = fd,
		.addr = (uintptr_t)block, .len = BLOCK_BYTES,
	};
	__atomic_store_n((__u32 *)(queue + params->sq_off.tail), 1, __ATOMIC_RELEASE);
	CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

/* Until then io_uring refuses the pages of every file but those of shmem and hugetlbfs. */
static bool is_before_linux_6_5(void)
{
	struct utsname system;
	int major, minor;

	CHECK(!uname(&system) && sscanf(system.release, "%d.%d", &major, &minor) == 2);
	return major == 6 && minor < 5;
}

TEST_F(pages, io_uring_reads_into_a_fixed_buffer)
{
	struct iovec buffer = { self->block, BLOCK_BYTES };
	struct io_uring_params params = {};
	int ring = syscall(SYS_io_uring_setup, 1, &params);
	static char expected[BLOCK_BYTES];
	int ends[2];

	if (ring < 0)
		SKIP(return, "io_uring is not allowed here");
	if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1)) {
		ASSERT_TRUE(errno == EOPNOTSUPP && !is_native() && is_before_linux_6_5());
		SKIP(return, "the module's pages need Linux 6.5");
	}
	fill(expected);
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(BLOCK_BYTES, write(ends[1], expected, BLOCK_BYTES));
	recycle_heap();
	read_fixed(ring, &params, ends[0], self->block);
	EXPECT_EQ(0, memcmp(expected, self->block, BLOCK_BYTES));
}

TEST_HARNESS_MAIN
