// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_OPTIONS=log.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define PINS	5

static void run_with(struct child *child, const char *options, int (*run)(void *arg))
{
	CHECK(!setenv("KGC_OPTIONS", options, 1));
	run_child(child, run, NULL);
	CHECK(child_succeeded(child));
}

/* Runs a cycle without the header, which so has no occasion to print it. */
static void collect_unseen(int fd)
{
	CHECK(!RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain, .flags = KGC_COLLECT_MINOR));
}

static int compact_around_pins(void *unused)
{
	struct node *list;

	make_heap(64 * MIB);
	list = new_list(4000, 7);
	for (int i = 1; i <= PINS; i++)
		CHECK(!kgc_pin(list_at(list, 500 * i)));
	scrub_stack();
	errno = ELOOP;
	collect_full(1);
	CHECK(errno == ELOOP);
	kgc_keep_alive(list);
	return 0;
}

TEST(line_gives_cause_phases_memory_and_what_stayed)
{
	double total, roots, mark, select, move, before, after, live;
	unsigned int moved, on_stacks, pinned;
	struct child child;

	run_with(&child, "log", compact_around_pins);
	ASSERT_TRUE(child_said(&child, "] #1 full (request) "));
	ASSERT_TRUE(child_said(&child, "held by pins"));
	CHECK(sscanf(strchr(child.errors, ')'), ") %lf ms: roots %lf mark %lf select %lf move %lf",
		     &total, &roots, &mark, &select, &move) == 5);
	CHECK(sscanf(strchr(child.errors, ';'), "; used %lf -> %lf MiB, live %lf", &before, &after,
		     &live) == 3);
	CHECK(sscanf(strstr(child.errors, "moved"),
		     "moved %u (%*f MiB), %u held by stacks, %u held by pins", &moved, &on_stacks,
		     &pinned) == 3);
	EXPECT_TRUE(total > 0 && __builtin_fabs(roots + mark + select + move - total) < 0.03);
	EXPECT_TRUE(before >= 32000.0 * NODE_BYTES / MIB && after > live);
	EXPECT_TRUE(live > 0.2 && live < 0.3);
	EXPECT_GT(moved, 3000);
	/* One that is also left in a register counts for the stack. */
	EXPECT_LE(pinned, PINS);
	EXPECT_GT(on_stacks + pinned, PINS);
}

static int compact_around_immobile_objects(void *unused)
{
	KGC_REF(void) * slots;

	make_heap(64 * MIB);
	slots = kgc_new_refs(100);
	for (int i = 0; i < 100; i++)
		kgc_store(&slots[i], kgc_new_immobile_bytes(64));
	collect_full(1);
	kgc_keep_alive(slots);
	return 0;
}

TEST(immobile_objects_are_not_blamed_on_loads)
{
	struct child child;

	run_with(&child, "log", compact_around_immobile_objects);
	EXPECT_TRUE(child_said(&child, "held as immobile"));
	EXPECT_FALSE(child_said(&child, "held by early loads"));
}

TEST(nothing_is_printed_unless_asked)
{
	struct child child;

	run_with(&child, "log=off", compact_around_pins);
	EXPECT_STREQ("", child.errors);
}

static int allocate_until_a_cycle(void *unused)
{
	make_heap(8 * MIB);
	while (!cycles_done())
		make_garbage(64 * KIB);
	heap_stats();
	return 0;
}

TEST(allocation_is_named_as_the_cause)
{
	struct child child;

	run_with(&child, "log", allocate_until_a_cycle);
	EXPECT_TRUE(child_said(&child, "#1 minor (allocation)"));
}

static int exit_after_a_cycle(void *unused)
{
	collect_unseen(open_heap(8 * MIB));
	exit(0);
}

TEST(last_lines_are_printed_at_exit)
{
	struct child child;

	run_with(&child, "log", exit_after_a_cycle);
	EXPECT_TRUE(child_said(&child, "#1 minor (request)"));
}

static int fall_behind(void *unused)
{
	int fd = open_heap(8 * MIB);

	for (int i = 0; i < 70; i++)
		collect_unseen(fd);
	heap_stats();
	return 0;
}

TEST(lost_lines_are_counted)
{
	unsigned int lost, next;
	struct child child;

	run_with(&child, "log", fall_behind);
	CHECK(sscanf(child.errors, "kgc: %u cycles are missing from this log kgc: [%*fs] #%u",
		     &lost, &next) == 2);
	EXPECT_GE(lost, 6);
	EXPECT_EQ(lost + 1, next);
}

TEST_HARNESS_MAIN
