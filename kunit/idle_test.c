// SPDX-License-Identifier: GPL-2.0
/*
 * When an idle heap is tidied.
 */
#include "fixture.h"

#define NEVER	10000

static struct kgc_idle woken(void)
{
	struct kgc_idle idle;

	kgc_idle_init(&idle);
	kgc_idle_wake(&idle);
	return idle;
}

static int ticks_until_tidy(struct kgc_idle *idle, bool writing)
{
	int ticks = 1;

	while (ticks < NEVER && !kgc_idle_tick(idle, writing))
		ticks++;
	return ticks;
}

/* As the driver reports it: a tidying is also a cycle. */
static void tidy(struct kgc_idle *idle, size_t after, u64 ns)
{
	kgc_idle_note_cycle(idle);
	kgc_idle_note_tidy(idle, SZ_64M, after, ns);
	kgc_idle_wake(idle);
}

static void a_tidy_heap_sleeps_until_it_is_woken(struct kunit *test)
{
	struct kgc_idle idle;

	kgc_idle_init(&idle);
	KUNIT_EXPECT_TRUE(test, kgc_idle_is_tidy(&idle));
	kgc_idle_wake(&idle);
	KUNIT_EXPECT_FALSE(test, kgc_idle_is_tidy(&idle));
	kgc_idle_note_tidy(&idle, SZ_64M, SZ_1M, 0);
	KUNIT_EXPECT_TRUE(test, kgc_idle_is_tidy(&idle));
}

static void a_pause_is_tidied_sooner_than_a_trickle(struct kunit *test)
{
	struct kgc_idle paused = woken(), trickling = woken();
	int trickle = ticks_until_tidy(&trickling, true);

	KUNIT_EXPECT_LT(test, ticks_until_tidy(&paused, false), trickle);
	KUNIT_EXPECT_LT(test, trickle, NEVER);
}

static void a_heap_that_keeps_collecting_is_left_alone(struct kunit *test)
{
	struct kgc_idle idle = woken();

	for (int i = 0; i < 200; i++) {
		kgc_idle_note_cycle(&idle);
		KUNIT_ASSERT_FALSE(test, kgc_idle_tick(&idle, i < 100));
	}
}

static void tidying_that_does_not_pay_gets_rarer_but_goes_on(struct kunit *test)
{
	struct kgc_idle idle = woken();
	int first = ticks_until_tidy(&idle, true), last = first;

	for (int i = 0; i < 40; i++) {
		int previous = last;

		tidy(&idle, SZ_64M, 0);
		last = ticks_until_tidy(&idle, true);
		KUNIT_ASSERT_GE(test, last, previous);
	}
	KUNIT_EXPECT_GT(test, last, first);
	KUNIT_EXPECT_LT(test, last, NEVER);
	tidy(&idle, SZ_1M, 0);
	KUNIT_EXPECT_EQ(test, ticks_until_tidy(&idle, true), first);
}

static void slow_tidying_takes_a_minor_share_of_the_time(struct kunit *test)
{
	const int cost_seconds = 10;

	for (int writing = 0; writing <= 1; writing++) {
		struct kgc_idle idle = woken();
		int ticks;

		tidy(&idle, SZ_1M, cost_seconds * NSEC_PER_SEC);
		ticks = ticks_until_tidy(&idle, writing);
		KUNIT_EXPECT_GT(test, ticks * KGC_TICK_SECONDS, 2 * cost_seconds);
		KUNIT_EXPECT_LT(test, ticks, NEVER);
	}
}

static struct kunit_case idle_cases[] = {
	KUNIT_CASE(a_tidy_heap_sleeps_until_it_is_woken),
	KUNIT_CASE(a_pause_is_tidied_sooner_than_a_trickle),
	KUNIT_CASE(a_heap_that_keeps_collecting_is_left_alone),
	KUNIT_CASE(tidying_that_does_not_pay_gets_rarer_but_goes_on),
	KUNIT_CASE(slow_tidying_takes_a_minor_share_of_the_time),
	{}
};

static struct kunit_suite idle_suite = {
	.name = "kgc_idle",
	.test_cases = idle_cases,
};

kunit_test_suite(idle_suite);
