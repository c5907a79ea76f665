// SPDX-License-Identifier: GPL-2.0
/*
 * What the policy must do whatever its constants are.
 */
#include "fixture.h"

#define MIB(n)		((size_t)(n) << 20)
#define ROUNDS		100

static const struct kgc_limits roomy = { .hard = MIB(65536), .soft = SIZE_MAX, .safe = SIZE_MAX };

/* The plan after a full cycle that left @live. */
static struct kgc_policy settled_at(size_t live, const struct kgc_limits *limits)
{
	struct kgc_outcome outcome = { .full = true, .base = live, .old = live };
	struct kgc_policy policy;

	kgc_policy_init(&policy, 0);
	kgc_policy_learn(&policy, &outcome);
	kgc_policy_plan(&policy, limits);
	return policy;
}

static void run_minors(struct kgc_policy *policy, struct kgc_outcome outcome, int count)
{
	outcome.was_due = true;
	outcome.base = policy->base;
	outcome.old = policy->old;
	while (count--) {
		kgc_policy_learn(policy, &outcome);
		kgc_policy_plan(policy, &roomy);
	}
}

static void a_cycle_starts_before_the_goal_and_the_limit(struct kunit *test)
{
	for (size_t hard = MIB(4); hard <= KGC_MAX_HEAP_BYTES; hard *= 4) {
		struct kgc_limits limits = { hard, SIZE_MAX, SIZE_MAX };

		for (size_t live = 0; live < hard; live += hard / 8) {
			struct kgc_policy policy = settled_at(live, &limits);

			KUNIT_EXPECT_GT(test, policy.trigger, 0);
			KUNIT_EXPECT_LT(test, live + policy.trigger, policy.goal);
			KUNIT_EXPECT_LE(test, policy.goal, hard);
			KUNIT_EXPECT_LE(test, policy.keep, policy.goal);
		}
	}
}

static void a_heap_past_its_limit_still_has_a_plan(struct kunit *test)
{
	struct kgc_limits limits = { MIB(60), SIZE_MAX, SIZE_MAX };
	struct kgc_policy policy = settled_at(MIB(64), &limits);

	KUNIT_EXPECT_GT(test, policy.trigger, 0);
	KUNIT_EXPECT_LE(test, policy.goal, MIB(65));
	KUNIT_EXPECT_GT(test, kgc_policy_allowance(&policy, MIB(64)), 0);
}

static void the_heap_follows_live_data_and_not_the_limit(struct kunit *test)
{
	const struct kgc_outcome costly = { .busy_ns = 900, .period_ns = 1000 };

	for (size_t live = MIB(1); live <= MIB(1024); live *= 4) {
		struct kgc_policy policy = settled_at(live, &roomy);

		run_minors(&policy, costly, ROUNDS);
		KUNIT_EXPECT_LE(test, policy.goal, 10 * live + MIB(256));
	}
}

static void the_nursery_follows_the_cost_of_cycles(struct kunit *test)
{
	const struct kgc_outcome costly = { .busy_ns = 900, .period_ns = 1000 };
	const struct kgc_outcome cheap = { .busy_ns = 1, .period_ns = 1000 };
	struct kgc_policy policy = settled_at(MIB(256), &roomy);
	size_t grown;

	run_minors(&policy, costly, ROUNDS);
	grown = policy.trigger;
	run_minors(&policy, cheap, ROUNDS);
	KUNIT_EXPECT_LT(test, policy.trigger, grown);
	run_minors(&policy, costly, ROUNDS);
	KUNIT_EXPECT_EQ(test, policy.trigger, grown);
}

/* The nursery that cycles of a fixed cost lead to, if @during is allocated in the time of each. */
static size_t balance(size_t during)
{
	struct kgc_policy policy = settled_at(MIB(1024), &roomy);

	for (int i = 0; i < ROUNDS; i++)
		run_minors(&policy, (struct kgc_outcome){
			.busy_ns = during, .period_ns = policy.trigger
		}, 1);
	return policy.trigger;
}

static void the_nursery_grows_with_the_square_root_of_the_rate(struct kunit *test)
{
	size_t percent = 100 * balance(MIB(64)) / balance(MIB(16));

	KUNIT_EXPECT_GT(test, percent, 190);
	KUNIT_EXPECT_LT(test, percent, 210);
}

static void a_program_that_names_no_limit_starts_smaller(struct kunit *test)
{
	struct kgc_policy frugal, content;

	kgc_policy_init(&frugal, 0);
	kgc_policy_init(&content, roomy.hard);
	kgc_policy_plan(&frugal, &roomy);
	kgc_policy_plan(&content, &roomy);
	KUNIT_EXPECT_LE(test, 2 * frugal.goal, content.goal);
}

static void a_heap_is_clogged_if_copies_keep_failing_among_holes(struct kunit *test)
{
	struct kgc_outcome outcome = { .copies_failed = true };
	struct kgc_policy policy = settled_at(roomy.hard / 4, &roomy);

	run_minors(&policy, outcome, ROUNDS);
	KUNIT_EXPECT_FALSE(test, policy.clogged);
	outcome.holes = roomy.hard / 2;
	run_minors(&policy, outcome, 1);
	KUNIT_EXPECT_TRUE(test, policy.clogged);
	outcome.copies_failed = false;
	run_minors(&policy, outcome, 1);
	KUNIT_EXPECT_FALSE(test, policy.clogged);
}

static void or_among_gaps_that_no_thread_can_use(struct kunit *test)
{
	struct kgc_outcome outcome = { .copies_failed = true, .gaps = roomy.hard / 3 };
	struct kgc_policy policy = settled_at(roomy.hard / 2, &roomy);

	run_minors(&policy, outcome, ROUNDS);
	KUNIT_EXPECT_TRUE(test, policy.clogged);
}

static void a_faster_program_starts_its_cycles_sooner(struct kunit *test)
{
	struct kgc_limits limits = { MIB(68), SIZE_MAX, SIZE_MAX };
	struct kgc_policy policy = settled_at(MIB(64), &limits);
	size_t before = policy.trigger;

	run_minors(&policy, (struct kgc_outcome){
		.allocated = MIB(4), .survival.survived = MIB(1)
	}, 1);
	kgc_policy_plan(&policy, &limits);
	KUNIT_EXPECT_LT(test, policy.trigger, before);
}

static void soft_limits_bind_but_give_way_to_live_data(struct kunit *test)
{
	const struct kgc_limits limits[] = {
		{ roomy.hard, MIB(40), SIZE_MAX },
		{ roomy.hard, SIZE_MAX, MIB(40) },
	};

	for (int i = 0; i < ARRAY_SIZE(limits); i++) {
		struct kgc_policy below = settled_at(MIB(24), &limits[i]);
		struct kgc_policy above = settled_at(MIB(80), &limits[i]);

		KUNIT_EXPECT_LE(test, below.goal, MIB(40));
		KUNIT_EXPECT_FALSE(test, below.pressed);
		KUNIT_EXPECT_GT(test, above.goal, MIB(80));
		KUNIT_EXPECT_GT(test, above.safe, MIB(80));
		KUNIT_EXPECT_GT(test, kgc_policy_safe(&above, MIB(60)), MIB(80));
		KUNIT_EXPECT_LE(test, above.keep, MIB(40));
		KUNIT_EXPECT_TRUE(test, above.pressed);
	}
}

/* Runs due cycles that all young objects survive. Returns how many were full ones. */
static int run_lasting(struct kgc_policy *policy, const struct kgc_limits *limits, bool old_dies,
		       int count)
{
	int fulls = 0;

	while (count--) {
		struct kgc_outcome outcome = {
			.full = policy->wants_full, .was_due = true, .allocated = MIB(60),
			.survival = { .young = MIB(60), .survived = MIB(60) },
		};

		outcome.base = outcome.full && old_dies ? MIB(200) :
			       policy->base + outcome.survival.young;
		outcome.old = outcome.base;
		fulls += outcome.full;
		kgc_policy_learn(policy, &outcome);
		kgc_policy_plan(policy, limits);
	}
	return fulls;
}

static void objects_that_die_old_in_a_tight_heap_get_only_full_cycles(struct kunit *test)
{
	struct kgc_limits limits = { MIB(500), SIZE_MAX, SIZE_MAX };
	struct kgc_policy policy = settled_at(MIB(200), &limits);

	run_lasting(&policy, &limits, true, 10);
	KUNIT_EXPECT_EQ(test, run_lasting(&policy, &limits, true, 10), 10);
	KUNIT_EXPECT_FALSE(test, kgc_policy_nursery_is_short(&policy, MIB(490), MIB(200)));

	policy = settled_at(MIB(200), &roomy);
	KUNIT_EXPECT_LE(test, run_lasting(&policy, &roomy, true, 20), 5);
}

static void a_heap_that_is_only_filling_keeps_its_minor_cycles(struct kunit *test)
{
	struct kgc_limits limits = { MIB(600), SIZE_MAX, SIZE_MAX };
	struct kgc_policy policy = settled_at(MIB(200), &limits);

	KUNIT_ASSERT_GT(test, run_lasting(&policy, &limits, false, 5), 0);
	KUNIT_EXPECT_TRUE(test, kgc_policy_nursery_is_short(&policy, MIB(590), MIB(90)));
}

static void old_growth_asks_for_a_full_cycle_in_time(struct kunit *test)
{
	for (size_t hard = MIB(128); hard <= roomy.hard; hard *= 8) {
		struct kgc_limits limits = { hard, SIZE_MAX, SIZE_MAX };
		struct kgc_policy policy = settled_at(MIB(100), &limits);
		struct kgc_outcome outcome = { .base = min(hard - MIB(4), MIB(400)) };

		KUNIT_EXPECT_FALSE(test, policy.wants_full);
		outcome.old = outcome.base;
		kgc_policy_learn(&policy, &outcome);
		kgc_policy_plan(&policy, &limits);
		KUNIT_EXPECT_TRUE(test, policy.wants_full);
	}
}

static void survivors_stay_young_only_while_that_pays(struct kunit *test)
{
	const struct kgc_outcome lasting = {
		.survival = { .aged = MIB(8), .aged_survived = MIB(8) },
	};
	const struct kgc_outcome dying = { .survival.aged = MIB(8) };
	struct kgc_policy policy = settled_at(MIB(64), &roomy);

	run_minors(&policy, lasting, 1);
	KUNIT_EXPECT_EQ(test, policy.tenure, 0);
	run_minors(&policy, dying, ROUNDS);
	KUNIT_EXPECT_GT(test, policy.tenure, 0);
}

static void a_larger_nursery_tests_its_survivors_again(struct kunit *test)
{
	const struct kgc_outcome costly = { .busy_ns = 900, .period_ns = 1000 };
	struct kgc_policy policy = settled_at(MIB(64), &roomy);

	run_minors(&policy, (struct kgc_outcome){
		.survival = { .aged = MIB(8), .aged_survived = MIB(8) }
	}, 1);
	KUNIT_ASSERT_EQ(test, policy.tenure, 0);
	run_minors(&policy, costly, 3);
	KUNIT_EXPECT_GT(test, policy.tenure, 0);
}

static void floating_garbage_does_not_put_off_the_next_full_cycle(struct kunit *test)
{
	struct kgc_policy policy = settled_at(MIB(20), &roomy);
	const struct kgc_outcome outcomes[] = {
		{ .old_marking = true, .base = MIB(200), .old = MIB(200) },
		{ .full = true, .base = MIB(200), .old = MIB(200) },
		{ .base = MIB(250), .old = MIB(250) },
	};

	for (int i = 0; i < ARRAY_SIZE(outcomes); i++)
		kgc_policy_learn(&policy, &outcomes[i]);
	kgc_policy_plan(&policy, &roomy);
	KUNIT_EXPECT_TRUE(test, policy.wants_full);
}

static void pacing_tightens_towards_the_goal(struct kunit *test)
{
	struct kgc_policy policy = settled_at(MIB(64), &roomy);
	size_t previous = SIZE_MAX;

	KUNIT_EXPECT_EQ(test, kgc_policy_allowance(&policy, MIB(64) + policy.trigger), SIZE_MAX);
	for (size_t used = MIB(64); used < policy.goal + MIB(2); used += SZ_256K) {
		size_t allowance = kgc_policy_allowance(&policy, used);

		KUNIT_ASSERT_LE(test, allowance, previous);
		KUNIT_ASSERT_GT(test, allowance, 0);
		previous = allowance;
	}
	KUNIT_EXPECT_LT(test, previous, SIZE_MAX);
	/* A slow allocator has to feel it too, well before the goal. */
	KUNIT_EXPECT_LE(test, kgc_policy_allowance(&policy, policy.goal - policy.brake / 4),
			4 * previous);
}

static void a_full_cycle_yields_once_the_nursery_is_used(struct kunit *test)
{
	struct kgc_policy policy = settled_at(MIB(64), &roomy);

	KUNIT_EXPECT_FALSE(test, kgc_policy_nursery_is_short(&policy, MIB(64), 0));
	KUNIT_EXPECT_TRUE(test, kgc_policy_nursery_is_short(&policy, policy.goal,
							    policy.goal - MIB(64)));
}

static void tight_compaction_takes_more_regions_but_no_full_one(struct kunit *test)
{
	int more = 0;

	for (size_t live = 0; live <= SZ_1M; live += SZ_4K) {
		bool loose = kgc_is_sparse(live, SZ_1M, false);
		bool tight = kgc_is_sparse(live, SZ_1M, true);

		KUNIT_ASSERT_TRUE(test, tight || !loose);
		more += tight && !loose;
	}
	KUNIT_EXPECT_GT(test, more, 0);
	KUNIT_EXPECT_TRUE(test, kgc_is_sparse(SZ_128K, SZ_1M, false));
	KUNIT_EXPECT_FALSE(test, kgc_is_sparse(SZ_1M, SZ_1M, true));
}

static struct kunit_case policy_cases[] = {
	KUNIT_CASE(a_cycle_starts_before_the_goal_and_the_limit),
	KUNIT_CASE(a_heap_past_its_limit_still_has_a_plan),
	KUNIT_CASE(the_heap_follows_live_data_and_not_the_limit),
	KUNIT_CASE(the_nursery_follows_the_cost_of_cycles),
	KUNIT_CASE(the_nursery_grows_with_the_square_root_of_the_rate),
	KUNIT_CASE(a_program_that_names_no_limit_starts_smaller),
	KUNIT_CASE(a_heap_is_clogged_if_copies_keep_failing_among_holes),
	KUNIT_CASE(or_among_gaps_that_no_thread_can_use),
	KUNIT_CASE(a_faster_program_starts_its_cycles_sooner),
	KUNIT_CASE(soft_limits_bind_but_give_way_to_live_data),
	KUNIT_CASE(objects_that_die_old_in_a_tight_heap_get_only_full_cycles),
	KUNIT_CASE(a_heap_that_is_only_filling_keeps_its_minor_cycles),
	KUNIT_CASE(old_growth_asks_for_a_full_cycle_in_time),
	KUNIT_CASE(survivors_stay_young_only_while_that_pays),
	KUNIT_CASE(a_larger_nursery_tests_its_survivors_again),
	KUNIT_CASE(floating_garbage_does_not_put_off_the_next_full_cycle),
	KUNIT_CASE(pacing_tightens_towards_the_goal),
	KUNIT_CASE(a_full_cycle_yields_once_the_nursery_is_used),
	KUNIT_CASE(tight_compaction_takes_more_regions_but_no_full_one),
	{}
};

static struct kunit_suite policy_suite = {
	.name = "kgc_policy",
	.test_cases = policy_cases,
};

kunit_test_suite(policy_suite);
