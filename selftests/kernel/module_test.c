// SPDX-License-Identifier: GPL-2.0
/*
 * Unloading the module, and what a program says when it cannot have a heap.
 */
#include <sys/stat.h>
#include <sys/syscall.h>

#include "lib/list.h"
#include "lib/module.h"
#include "lib/raw.h"
#include "lib/test.h"

static int unload_module(void)
{
	return syscall(SYS_delete_module, "kgc", O_NONBLOCK) ? errno : 0;
}

FIXTURE(guest) {
};

FIXTURE_SETUP(guest)
{
	if (is_native() || !getenv("KGC_MODULE"))
		SKIP(return, "only in a guest of kgc-vm");
}

/* The programs that follow share this boot. */
FIXTURE_TEARDOWN_PARENT(guest)
{
	if (is_native() || !getenv("KGC_MODULE"))
		return;
	if (access("/sys/module/kgc", F_OK))
		CHECK(!syscall(SYS_finit_module, open(getenv("KGC_MODULE"), O_RDONLY), "", 0));
	CHECK(!chmod("/dev/kgc", 0666));
}

TEST_F(guest, rmmod_is_refused_while_the_device_is_open)
{
	open_device();
	EXPECT_EQ(EWOULDBLOCK, unload_module());
}

TEST_F(guest, rmmod_is_refused_while_a_heap_is_mapped)
{
	struct node *list;

	make_heap(8 * MIB);
	list = new_list(100, 1);
	EXPECT_EQ(EWOULDBLOCK, unload_module());
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(list_intact(list, 100));
	ASSERT_EQ(0, close(kgc__fd()));
	EXPECT_EQ(EWOULDBLOCK, unload_module());
}

static int init_fails_with(void *expected)
{
	return kgc_init(NULL) != -*(int *)expected;
}

TEST_F(guest, missing_module_is_explained)
{
	struct child child;

	wait_for_module_unused();
	ASSERT_EQ(0, unload_module());
	run_child(&child, init_fails_with, &(int){ ENOENT });
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "modprobe kgc"));
}

static int init_as_nobody(void *expected)
{
	become_nobody();
	return init_fails_with(expected);
}

TEST_F(guest, missing_permission_is_explained)
{
	struct child child;

	ASSERT_EQ(0, chmod("/dev/kgc", 0600));
	run_child(&child, init_as_nobody, &(int){ EACCES });
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "join the group"));
}

TEST_F(guest, heap_needs_no_capability)
{
	struct node *list;

	ASSERT_EQ(0, init_as_nobody(&(int){ 0 }));
	list = new_list(1000, 3);
	recycle_heap();
	EXPECT_GT(list_moved(list), 500);
	EXPECT_TRUE(list_intact(list, 1000));
}

static unsigned long exchange_parameter(const char *path, unsigned long value)
{
	FILE *file = fopen(path, "r+");
	unsigned long old;

	CHECK(file && fscanf(file, "%lu", &old) == 1);
	rewind(file);
	CHECK(fprintf(file, "%lu", value) > 0 && !fclose(file));
	return old;
}

static int make_second_heap_as_nobody(void *unused)
{
	struct child second;

	CHECK(!init_as_nobody(&(int){ 0 }));
	run_child(&second, init_fails_with, &(int){ EDQUOT });
	return !child_succeeded(&second) || !child_said(&second, "/sys/module/kgc/parameters");
}

TEST_F(guest, limit_on_a_users_heaps_is_explained)
{
	const char *path = "/sys/module/kgc/parameters/max_user_heaps";
	struct child child;
	unsigned long usual;

	wait_for_module_unused();
	usual = exchange_parameter(path, 1);
	run_child(&child, make_second_heap_as_nobody, NULL);
	exchange_parameter(path, usual);
	EXPECT_TRUE(child_succeeded(&child));
}

static int store_without_init(void *unused)
{
	struct node *node = calloc(1, sizeof(*node));

	CHECK(!kgc_new(&node_type) && errno == ENODEV);
	CHECK(kgc_collect() == -ENODEV);
	kgc_store(&node->next, NULL);
	return 0;
}

TEST(missing_init_is_explained)
{
	struct child child;

	run_child(&child, store_without_init, NULL);
	EXPECT_EQ(SIGABRT, child.signal);
	EXPECT_TRUE(child_said(&child, "call kgc_init()"));
}

TEST_HARNESS_MAIN
