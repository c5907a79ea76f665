// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/kernel.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "control/policy.h"

/* A smaller nursery would spend more on handshakes than it saves in cache misses. */
#define MIN_NURSERY		SZ_8M

/* A program that names no limit may be a small one, and then that is most of its memory. */
#define MIN_FRUGAL_NURSERY	SZ_2M

/* A nursery of this size, plus this many times the settled data, is worth as much as a busy CPU. */
#define BASE_CPU_WORTH		SZ_64M
#define CPU_WORTH_PER_SETTLED	2

/* The same for a program that has said how much memory it is content with. */
#define CPU_WORTH_PER_LIMIT	4

/* The nursery is at most this, plus this many times the data that has settled. */
#define BASE_MAX_NURSERY	SZ_32M
#define NURSERY_PER_SETTLED	2

/* Every cycle goes through the roots, so the nursery is at least this many times their size. */
#define NURSERY_PER_ROOT_BYTE	4

/*
 * The owners of external memory stay in the heap until the program has taken them from their
 * queue. So a cycle is due for %MIN_NURSERY bytes of it, but for this share of a heap
 * that is too small for that, or of one that is so large that its cycles are slow.
 */
#define EXTERNAL_SHARE		2

/* Even a full heap allocates this much between cycles, so that the program gets on. */
#define MIN_TRIGGER		SZ_64K

/* One cycle's timing may be chance, so it can double the nursery, or take this share from it. */
#define SHRINK_STEP		8

/* Objects count as long-lived if more than this much of them survives a cycle. */
#define LONG_LIVED_PERCENT	75

/* Fewer aged bytes than this say nothing about how long survivors live. */
#define MIN_AGED_BYTES		SZ_1M

/* After survivors have proved long-lived, how many cycles pass until that is tested again. */
#define PROMOTING_CYCLES	15

/* After this many, the next minor cycle is expected to free nothing either. */
#define FAILED_MINORS		3

/* A heap is clogged if so many cycles have failed to copy, with this share in holes or gaps. */
#define FAILED_COPIES		2
#define CLOGGED_SHARE		4

/* A full cycle has paid if it freed this share of what was young. */
#define PAYING_SHARE		2

/* The runway covers twice the last cycle's allocation, and forgets a quarter with each. */
#define RUNWAY_MARGIN		2
#define RUNWAY_DECAY		4

/* A cycle starts within these parts of the room, however long or short its runway is. */
#define EARLIEST_PERCENT	25
#define LATEST_PERCENT		60

/* Past a limit that is not hard, there is still this share of what is in use to work in. */
#define WORKING_SHARE		8

/* And a thread may always take this share of the settled data on top of it. */
#define LEAST_SHARE		32

/* Both of those are at least two of the largest regions. */
#define MIN_WORKING_BYTES	SZ_2M

/* The old generation gets this share of the room or of the minimum heap, and the nursery one. */
#define GENERATION_SHARE	2

/* The heap may hold a nursery, a second that fills during a full cycle, and a third to free it. */
#define SPAN_NURSERIES		3

/* It has this many of the smallest nurseries besides, so that a late worker causes no pacing. */
#define SLACK_NURSERIES		2

/*
 * No minor cycle can run during a survey, so the heap may grow by this much more, plus this many
 * times what it holds. That is about what a thread that does nothing else allocates meanwhile.
 */
#define BASE_SURVEY_ROOM	SZ_256M
#define SURVEY_ROOM_PER_BASE	4

/* Pacing covers this last share of the room that is left when a cycle starts. */
#define BRAKE_SHARE		3

/* Room is short when it does not cover the nursery and this many cycles' runway. */
#define CORNERED_RUNWAYS	2

/* Within this share of a soft limit, compaction is tight. */
#define PRESSED_SHARE		8

/* A pacing step pays for at least a page, and at most the smallest region. */
#define MIN_ALLOWANCE		SZ_4K
#define MAX_ALLOWANCE		SZ_256K

static size_t percent(size_t bytes, unsigned int part)
{
	return mult_frac(bytes, part, 100);
}

static size_t above(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

/* Holes and floating garbage must not count here, or each full cycle would allow for more. */
static size_t settled_data(const struct kgc_policy *policy)
{
	return above(policy->settled, policy->settled_reusable + policy->settled_floating);
}

static size_t min_nursery(const struct kgc_policy *policy)
{
	return policy->named_limit ? MIN_NURSERY : MIN_FRUGAL_NURSERY;
}

void kgc_policy_init(struct kgc_policy *policy, size_t named_limit)
{
	*policy = (struct kgc_policy){ .named_limit = named_limit, .tenure = 1 };
	policy->nursery = min_nursery(policy);
}

/*
 * If the program allocates A bytes in the time that a cycle takes, a nursery of N bytes costs A / N
 * of a CPU. If W bytes are worth a CPU, it costs N / W besides. The sum is least for N * N = A * W,
 * which is MemBalancer's rule (Kirisame, Shenoy and Panchekha, 2022).
 */
static size_t balanced_nursery(const struct kgc_policy *policy, const struct kgc_outcome *outcome)
{
	u64 permille = min(outcome->busy_ns, outcome->period_ns) * 1000 / (outcome->period_ns ?: 1);
	size_t during = mult_frac(policy->trigger, permille, 1000);
	size_t worth = max(BASE_CPU_WORTH + CPU_WORTH_PER_SETTLED * settled_data(policy),
			CPU_WORTH_PER_LIMIT * policy->named_limit);

	return int_sqrt(during) * int_sqrt(worth);
}

static void size_nursery(struct kgc_policy *policy, const struct kgc_outcome *outcome)
{
	size_t for_roots = NURSERY_PER_ROOT_BYTE * outcome->root_bytes;
	size_t nursery = policy->nursery;

	if (outcome->was_due && !outcome->full)
		nursery = clamp(balanced_nursery(policy, outcome), nursery - nursery / SHRINK_STEP,
				2 * nursery);
	nursery = clamp_t(size_t, nursery, max(for_roots, min_nursery(policy)),
			  BASE_MAX_NURSERY + NURSERY_PER_SETTLED * settled_data(policy) +
			  for_roots);
	policy->nursery = nursery;
	policy->for_roots = for_roots;
}

/* Keeping survivors young pays only if some of them die there. */
static void choose_tenure(struct kgc_policy *policy, const struct kgc_outcome *outcome)
{
	const struct kgc_survival *survival = &outcome->survival;

	/* What outlived a far smaller nursery may well die in this one. */
	if (!policy->tenure && policy->trigger >= 2 * policy->tested_nursery)
		policy->promoting = 0;
	if (policy->promoting)
		policy->promoting--;
	else if (outcome->was_due && survival->aged >= MIN_AGED_BYTES &&
		 survival->aged_survived > percent(survival->aged, LONG_LIVED_PERCENT))
		policy->promoting = PROMOTING_CYCLES;
	if (policy->tenure)
		policy->tested_nursery = policy->trigger;
	policy->tenure = !policy->promoting;
}

static void count_failures(struct kgc_policy *policy, const struct kgc_outcome *outcome)
{
	if (!outcome->copies_failed || !outcome->was_due)
		policy->failed_copies = 0;
	else if (policy->failed_copies < FAILED_COPIES)
		policy->failed_copies++;
	if (!outcome->was_due)
		return;
	if (outcome->survival.survived <= percent(outcome->survival.young, LONG_LIVED_PERCENT))
		policy->failed_minors = 0;
	else if (policy->failed_minors < FAILED_MINORS)
		policy->failed_minors++;
}

void kgc_policy_learn(struct kgc_policy *policy, const struct kgc_outcome *outcome)
{
	if (outcome->full) {
		policy->full_paid = outcome->base <
				    policy->base + outcome->survival.young / PAYING_SHARE;
		policy->settled = outcome->base;
		policy->settled_reusable = outcome->reusable;
		policy->settled_floating = policy->floating;
		policy->floating = 0;
	} else if (outcome->old_marking) {
		policy->floating += above(outcome->old, policy->old);
	}
	policy->base = outcome->base;
	policy->old = outcome->old;
	policy->holes = outcome->holes;
	policy->gaps = outcome->gaps;
	policy->reusable = outcome->reusable;
	if (!outcome->full || policy->cornered)
		policy->runway = max(policy->runway - policy->runway / RUNWAY_DECAY,
				     RUNWAY_MARGIN * outcome->allocated +
				     outcome->survival.survived);
	count_failures(policy, outcome);
	size_nursery(policy, outcome);
	choose_tenure(policy, outcome);
}

/*
 * A limit that is not hard gives way to what is in use, with a little room to work in. At the
 * hard one, threads go on in the @reusable part of what is in use.
 */
static size_t room_for(const struct kgc_limits *limits, size_t used, size_t reusable)
{
	size_t ceiling = max(min(limits->soft, limits->safe),
			     used + used / WORKING_SHARE + MIN_WORKING_BYTES);

	return min(above(limits->hard, used) + reusable, ceiling - used);
}

/*
 * Unlike the nursery, this does not grow with the time that cycles take. Dead owners cost as much
 * as live ones, so collecting them later would save nothing.
 */
static size_t external_budget(const struct kgc_policy *policy, const struct kgc_limits *limits)
{
	return max3(min_t(size_t, MIN_NURSERY, limits->hard / EXTERNAL_SHARE),
		    settled_data(policy) / EXTERNAL_SHARE, policy->for_roots);
}

void kgc_policy_plan(struct kgc_policy *policy, const struct kgc_limits *limits)
{
	size_t base = policy->base, settled = policy->settled;
	size_t room = room_for(limits, base, policy->reusable);
	size_t old_room = room_for(limits, settled, policy->settled_reusable);
	size_t old_growth = max(settled_data(policy) + min_nursery(policy),
				above(limits->min, settled) / GENERATION_SHARE);
	size_t trigger = clamp(above(room, policy->runway), percent(room, EARLIEST_PERCENT),
			       percent(room, LATEST_PERCENT));
	size_t spare = above(limits->min, base);
	size_t span;

	/* Half of the room is left in any case, or every cycle would be a full one. */
	old_room -= min(policy->holes, old_room / 2);
	trigger = max_t(size_t, min(trigger, max(policy->nursery, spare / GENERATION_SHARE)),
			MIN_TRIGGER);
	span = min(room, max(SPAN_NURSERIES * trigger + SLACK_NURSERIES * min_nursery(policy),
			     spare));

	WRITE_ONCE(policy->trigger, trigger);
	WRITE_ONCE(policy->external, external_budget(policy, limits));
	WRITE_ONCE(policy->goal, base + span);
	WRITE_ONCE(policy->brake, above(span, trigger) / BRAKE_SHARE + 1);
	WRITE_ONCE(policy->least, settled + settled / LEAST_SHARE + MIN_WORKING_BYTES);
	WRITE_ONCE(policy->safe, max(limits->safe, policy->least));
	policy->keep = min3(base + span, base + trigger + max(trigger, policy->runway),
			    min(limits->soft, limits->safe));
	/* A minor cycle that frees nothing would use up the room that a full one needs. */
	policy->cornered = policy->failed_minors == FAILED_MINORS && policy->full_paid &&
			   room < trigger + CORNERED_RUNWAYS * policy->runway;
	policy->wants_full = policy->cornered ||
			     policy->old + policy->settled_reusable >= settled + policy->reusable +
			     min(old_growth, old_room / GENERATION_SHARE);
	policy->clogged = policy->failed_copies == FAILED_COPIES &&
			  policy->holes + policy->gaps + policy->reusable >
			  limits->hard / CLOGGED_SHARE;
	policy->pressed = base >
			  min(limits->soft, limits->safe) / PRESSED_SHARE * (PRESSED_SHARE - 1);
}

void kgc_policy_widen(struct kgc_policy *policy, const struct kgc_limits *limits)
{
	size_t room = room_for(limits, policy->base, policy->reusable);
	size_t wanted = policy->goal + BASE_SURVEY_ROOM + SURVEY_ROOM_PER_BASE * policy->base;

	WRITE_ONCE(policy->goal, max(policy->goal, min(wanted, policy->base + room)));
}

size_t kgc_policy_safe(const struct kgc_policy *policy, size_t useless)
{
	size_t least = READ_ONCE(policy->least);

	return max(above(READ_ONCE(policy->safe), useless), least);
}

size_t kgc_policy_allowance(const struct kgc_policy *policy, size_t used)
{
	size_t left = above(READ_ONCE(policy->goal), used);
	size_t brake = READ_ONCE(policy->brake);

	if (left >= brake)
		return SIZE_MAX;
	/* It halves at even steps, since programs allocate at rates that differ a hundredfold. */
	return MIN_ALLOWANCE << left * (ilog2(MAX_ALLOWANCE / MIN_ALLOWANCE) + 1) / brake;
}

bool kgc_policy_nursery_is_short(const struct kgc_policy *policy, size_t used, size_t allocated)
{
	return !policy->cornered &&
	       (allocated >= policy->trigger || used + policy->brake >= policy->goal);
}
