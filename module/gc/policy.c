// SPDX-License-Identifier: GPL-2.0
#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "gc/policy.h"

#define MIN_NURSERY		SZ_8M
#define MIN_TRIGGER		SZ_64K

/* The nursery grows while cycles take more than 1/8 of the time, and shrinks below 1/32. */
#define GROW_SHARE		8
#define SHRINK_SHARE		32

/* After survivors have proved long-lived, how many cycles pass until that is tested again. */
#define PROMOTING_CYCLES	15

/* After this many, the next minor cycle is expected to free nothing either. */
#define FAILED_MINORS		3

#define MIN_ALLOWANCE		SZ_4K
#define MAX_ALLOWANCE		SZ_256K

static size_t above(size_t a, size_t b)
{
	return a > b ? a - b : 0;
}

void kgc_policy_init(struct kgc_policy *policy)
{
	*policy = (struct kgc_policy){ .nursery = MIN_NURSERY, .tenure = 1 };
}

static void size_nursery(struct kgc_policy *policy, const struct kgc_survey *survey)
{
	size_t nursery = policy->nursery;

	if (survey->was_due && !survey->full) {
		if (survey->busy_ns > survey->period_ns / GROW_SHARE)
			nursery *= 2;
		else if (survey->busy_ns < survey->period_ns / SHRINK_SHARE)
			nursery -= nursery / 8;
	}
	policy->nursery = clamp_t(size_t, nursery, MIN_NURSERY, SZ_32M + 2 * policy->settled);
}

/* Keeping survivors young pays only if some of them die there. */
static void choose_tenure(struct kgc_policy *policy, const struct kgc_survey *survey)
{
	if (policy->promoting)
		policy->promoting--;
	else if (survey->was_due && survey->aged >= SZ_1M &&
		 survey->aged_survived > survey->aged / 4 * 3)
		policy->promoting = PROMOTING_CYCLES;
	policy->tenure = !policy->promoting;
}

static void count_failures(struct kgc_policy *policy, const struct kgc_survey *survey)
{
	if (!survey->was_due)
		return;
	if (survey->survived <= survey->young / 4 * 3)
		policy->failed_minors = 0;
	else if (policy->failed_minors < FAILED_MINORS)
		policy->failed_minors++;
}

void kgc_policy_learn(struct kgc_policy *policy, const struct kgc_survey *survey)
{
	if (survey->full) {
		policy->full_paid = survey->base < policy->base + survey->young / 2;
		policy->settled = survey->base;
	}
	policy->base = survey->base;
	policy->old = survey->old;
	if (!survey->full || policy->cornered)
		policy->runway = max(policy->runway - policy->runway / 4,
				     2 * survey->allocated + survey->survived);
	count_failures(policy, survey);
	size_nursery(policy, survey);
	choose_tenure(policy, survey);
}

/* A limit that is not hard gives way to what is in use, with a little room to work in. */
static size_t ceiling_for(const struct kgc_limits *limits, size_t used)
{
	return min(limits->hard, max(min(limits->soft, limits->safe), used + used / 8 + SZ_2M));
}

void kgc_policy_plan(struct kgc_policy *policy, const struct kgc_limits *limits)
{
	size_t base = policy->base, settled = policy->settled;
	size_t room = above(ceiling_for(limits, base), base);
	size_t old_room = above(ceiling_for(limits, settled), settled);
	size_t old_growth = max(settled + SZ_8M, above(limits->floor, settled) / 2);
	size_t trigger = clamp(above(room, policy->runway), room / 4, room / 5 * 3);
	size_t spare = above(limits->floor, base);
	size_t span;

	trigger = max_t(size_t, min(trigger, max(policy->nursery, spare / 2)), MIN_TRIGGER);
	/* Room for a full cycle to see the nursery fill again, and then to free it. */
	span = min(room, max(3 * trigger + SZ_16M, spare));

	WRITE_ONCE(policy->trigger, trigger);
	WRITE_ONCE(policy->goal, base + span);
	WRITE_ONCE(policy->brake, above(span, trigger) / 3 + 1);
	WRITE_ONCE(policy->least, settled + settled / 32 + SZ_2M);
	WRITE_ONCE(policy->safe, max(limits->safe, policy->least));
	policy->keep = min3(base + span, base + trigger + max(trigger, policy->runway),
			    min(limits->soft, limits->safe));
	/* A minor cycle that frees nothing would use up the room that a full one needs. */
	policy->cornered = policy->failed_minors == FAILED_MINORS && policy->full_paid &&
			   room < trigger + 2 * policy->runway;
	policy->wants_full = policy->cornered ||
			     policy->old >= settled + min(old_growth, old_room / 2);
	policy->pressed = base > min(limits->soft, limits->safe) / 8 * 7;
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

bool kgc_policy_is_sparse(size_t live, size_t bytes, bool tight)
{
	return live < bytes - bytes / (tight ? 32 : 4);
}
