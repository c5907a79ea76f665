// SPDX-License-Identifier: GPL-2.0
/*
 * Each stated limit can be reached, and one more is refused at once.
 */
#include <limits.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

/* For limits that take an emulated guest most of a minute to reach. */
#define SKIP_UNLESS_LONG(or_if) \
	do { \
		if (!env_number("KGC_TEST_LONG", 0) && !(or_if)) \
			SKIP(_exit(KSFT_SKIP), "set KGC_TEST_LONG=1"); \
	} while (0)

#define LONG_SECONDS	600
#define HEAP_BYTES	(40 * MIB)

FIXTURE(heap) {
	int fd;
};

FIXTURE_SETUP(heap)
{
	self->fd = open_heap(HEAP_BYTES);
}

FIXTURE_TEARDOWN(heap)
{
}

/* Returns the errno of kgc_init(), or 0 if the heap works. */
static int try_config(void *arg)
{
	const struct kgc_config *config = arg;
	int err = kgc_init(config);
	struct node *list;

	if (err)
		return -err;
	list = new_list(1000, 1);
	collect_full(1);
	CHECK(list_intact(list, 1000));
	CHECK(!config->max_bytes || heap_stats().max_bytes == config->max_bytes);
	CHECK(heap_stats().bytes_committed <= 8 * MIB);
	return 0;
}

TEST(smallest_heap)
{
	struct child child;

	run_child(&child, try_config, &(struct kgc_config){ .max_bytes = KGC_MIN_HEAP_BYTES });
	EXPECT_TRUE(child_succeeded(&child));
	run_child(&child, try_config, &(struct kgc_config){ .max_bytes = KGC_MIN_HEAP_BYTES - 1 });
	EXPECT_EQ(EINVAL, child.exit_code);
	EXPECT_TRUE(child_said(&child, "max_bytes must be"));
}

TEST(largest_heap)
{
	struct child child;

	run_child(&child, try_config, &(struct kgc_config){ .max_bytes = KGC_MAX_HEAP_BYTES });
	EXPECT_TRUE(child_succeeded(&child));
	run_child(&child, try_config, &(struct kgc_config){ .max_bytes = KGC_MAX_HEAP_BYTES + 1 });
	EXPECT_EQ(EINVAL, child.exit_code);
	EXPECT_TRUE(child_said(&child, "max_bytes must be"));
	run_child(&child, try_config, &(struct kgc_config){ .max_bytes = SIZE_MAX });
	EXPECT_EQ(EINVAL, child.exit_code);
}

TEST(workers)
{
	struct child child;

	run_child(&child, try_config, &(struct kgc_config){ .workers = KGC_MAX_WORKERS });
	EXPECT_TRUE(child_succeeded(&child));
	run_child(&child, try_config, &(struct kgc_config){ .workers = KGC_MAX_WORKERS + 1 });
	EXPECT_EQ(EINVAL, child.exit_code);
	EXPECT_TRUE(child_said(&child, "workers"));
}

TEST_F(heap, object_that_can_never_fit_is_refused_without_a_wait)
{
	const size_t sizes[] = { HEAP_BYTES + 1, KGC_MAX_OBJECT_BYTES + 1, SIZE_MAX - 7, SIZE_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		errno = 0;
		EXPECT_EQ(NULL, kgc_new_bytes(sizes[i]));
		EXPECT_EQ(ENOMEM, errno);
		errno = 0;
		EXPECT_EQ(NULL, kgc_new_refs(sizes[i]));
		EXPECT_EQ(ENOMEM, errno);
	}
	EXPECT_EQ(0, heap_stats().stall_delays.count);
	EXPECT_NE(NULL, kgc_new_bytes(HEAP_BYTES * 85 / 100));
}

TEST(object_size)
{
	make_heap(KGC_MAX_HEAP_BYTES);
	EXPECT_EQ(NULL, kgc_new_bytes(KGC_MAX_OBJECT_BYTES + 1));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_LE(heap_stats().bytes_committed, 8 * MIB);
	EXPECT_EQ(0, heap_stats().stall_delays.count);
}

TEST_F(heap, runs_of_a_type)
{
	struct kgc_slot_run runs[KGC_MAX_TYPE_RUNS + 1];
	struct kgc_ioc_type arg = { .size = sizeof(arg), .runs = (uintptr_t)runs };

	for (size_t i = 0; i < ARRAY_SIZE(runs); i++)
		runs[i] = (struct kgc_slot_run){ 16 * i, 1, KGC_SLOT_REF };
	arg.fixed_bytes = 16 * ARRAY_SIZE(runs);
	arg.nr_runs = KGC_MAX_TYPE_RUNS + 1;
	EXPECT_EQ(EINVAL, raw_ioctl(self->fd, KGC_IOC_TYPE_ADD, &arg));
	arg.nr_runs = -1;
	EXPECT_EQ(EINVAL, raw_ioctl(self->fd, KGC_IOC_TYPE_ADD, &arg));
	arg.nr_runs = KGC_MAX_TYPE_RUNS;
	EXPECT_EQ(0, raw_ioctl(self->fd, KGC_IOC_TYPE_ADD, &arg));
}

static int add_plain_type(int fd, uint32_t bytes)
{
	return RAW_CALL(fd, KGC_IOC_TYPE_ADD, kgc_ioc_type, .fixed_bytes = bytes);
}

TEST_F_TIMEOUT(heap, types, LONG_SECONDS)
{
	struct node *list;

	SKIP_UNLESS_LONG(scaled(true, false));
	for (uint32_t id = 1; id < KGC_MAX_TYPES; id++)
		CHECK(!add_plain_type(self->fd, id));
	list = new_list(1000, 1);
	EXPECT_EQ(KGC_MAX_TYPES, header_of(list) >> KGC_HEADER_TYPE_SHIFT & KGC_HEADER_TYPE_MASK);
	EXPECT_EQ(ENOSPC, add_plain_type(self->fd, KGC_MAX_TYPES));
	EXPECT_EQ(0, add_plain_type(self->fd, 1));
	collect_full(1);
	EXPECT_TRUE(list_intact(list, 1000));
}

TEST_F_TIMEOUT(heap, pins, LONG_SECONDS)
{
	uint64_t *words;

	SKIP_UNLESS_LONG(is_native());
	words = kgc_new_bytes((KGC_MAX_PINS + 1) * sizeof(*words));
	for (size_t i = 0; i < KGC_MAX_PINS; i++)
		CHECK(!kgc_pin(words + i));
	EXPECT_EQ(KGC_MAX_PINS, heap_stats().pins);
	EXPECT_EQ(-ENOSPC, kgc_pin(words + KGC_MAX_PINS));
	EXPECT_EQ(0, kgc_pin(words));
	EXPECT_EQ(0, kgc_unpin(words + 1));
	EXPECT_EQ(0, kgc_collect());
	EXPECT_EQ(0, kgc_pin(words + KGC_MAX_PINS));
}

TEST_F_TIMEOUT(heap, stacks, LONG_SECONDS)
{
	static uint64_t word;
	struct kgc_stack stack;

	SKIP_UNLESS_LONG(false);
	for (size_t i = 0; i < KGC_MAX_STACKS; i++)
		CHECK(!kgc_stack_register(&stack, &word, sizeof(word)));
	EXPECT_EQ(-ENOSPC, kgc_stack_register(&stack, &word, sizeof(word)));
}

struct crowd {
	int tried;
	int refused;
};

static void *attach_and_sleep(void *arg)
{
	struct crowd *crowd = arg;
	int err = kgc_attach();

	CHECK(!err || err == -EAGAIN);
	if (err)
		raise_count(&crowd->refused);
	raise_count(&crowd->tried);
	for (;;)
		pause();
	return NULL;
}

/* Returns how many of @count new threads were refused. */
static int attach_crowd(int count)
{
	static struct crowd crowd;
	pthread_attr_t attr;
	pthread_t thread;
	size_t bytes = PTHREAD_STACK_MIN + 16 * KIB;
	/* One mapping for all, to stay below vm.max_map_count. */
	char *stacks = mmap(NULL, count * bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

	CHECK(stacks != MAP_FAILED && !pthread_attr_init(&attr));
	for (int i = 0; i < count; i++) {
		CHECK(!pthread_attr_setstack(&attr, stacks + i * bytes, bytes));
		CHECK(!pthread_create(&thread, &attr, attach_and_sleep, &crowd));
	}
	wait_for_count(&crowd.tried, count);
	return crowd.refused;
}

TEST_F(heap, hundreds_of_threads)
{
	int count = scaled(300, 50);

	EXPECT_EQ(0, attach_crowd(count));
	EXPECT_EQ(0, kgc_collect());
	EXPECT_EQ(count + 1, heap_stats().threads);
}

/* Needs kernel.pid_max and kernel.threads-max above the limit, and 3 GiB. */
TEST_F_TIMEOUT(heap, threads, LONG_SECONDS)
{
	SKIP_UNLESS_LONG(false);
	EXPECT_EQ(1, attach_crowd(KGC_MAX_THREADS));
	EXPECT_EQ(KGC_MAX_THREADS, heap_stats().threads);
}

TEST_HARNESS_MAIN
