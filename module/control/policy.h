/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The policy: when to collect, what, and how large to let the heap grow. It deals
 * in numbers only. Sizes are of committed memory unless they are called live.
 */
#ifndef KGC_CONTROL_POLICY_H
#define KGC_CONTROL_POLICY_H

#include "relocate/select.h"

/**
 * struct kgc_limits - what the heap has to stay within
 * @hard: The owner's threads cannot bring more into use.
 * @soft: The owner would like it to use no more; SIZE_MAX if it has not said.
 * @safe: With more, its cgroup or the machine would be short.
 * @min: It holds this much in any case, and so may as well use it.
 */
struct kgc_limits {
	size_t hard;
	size_t soft;
	size_t safe;
	size_t min;
};

/**
 * struct kgc_outcome - what a cycle found
 * @full: It collected both generations.
 * @old_marking: The old generation is still being marked.
 * @was_due: Allocation started it, so its timing says something about the program.
 * @base: The memory in use after it, without what was allocated meanwhile.
 * @old: The part of that in the old generation.
 * @holes: The holes in young regions that had to stay, which @base leaves out.
 * @gaps: The dead space in the other young regions, which no thread can allocate in.
 * @reusable: The holes in old regions that threads use before they stall. @old includes them.
 * @copies_failed: Some objects stayed for want of room.
 * @allocated: What was allocated meanwhile.
 * @root_bytes: The stacks, pins and weak slots that it had to go through.
 * @survival: What became of the young generation.
 * @busy_ns: How long it took.
 * @period_ns: The time since the end of the cycle before.
 */
struct kgc_outcome {
	bool full;
	bool old_marking;
	bool was_due;
	bool copies_failed;
	size_t base;
	size_t old;
	size_t holes;
	size_t gaps;
	size_t reusable;
	size_t allocated;
	size_t root_bytes;
	struct kgc_survival survival;
	u64 busy_ns;
	u64 period_ns;
};

/**
 * struct kgc_policy - what has been learnt, and the plan
 * @named_limit: The number of bytes that the program has given as its limit, or 0.
 * @base: See &struct kgc_outcome; from the last cycle.
 * @old: Likewise.
 * @holes: Likewise. The old generation cannot grow into them.
 * @gaps: Likewise.
 * @reusable: Likewise.
 * @settled: @base after the last full cycle.
 * @settled_reusable: @reusable after that cycle.
 * @floating: What has been promoted during the present old marking, and so will outlive it.
 * @settled_floating: The part of @settled that did so. It may well be garbage.
 * @nursery: The allocation between cycles that keeps their cost in proportion.
 * @external: The growth of memory outside the heap that makes a cycle due.
 * @for_roots: The least allocation between cycles that pays for going through the roots.
 * @runway: What a cycle needs while it runs, for allocation and copies.
 * @failed_minors: Due cycles in a row, up to a few, that most young objects survived.
 * @failed_copies: Due cycles in a row, up to a few, that had no room for their copies.
 * @full_paid: The last full cycle freed at least half as much as was young.
 * @promoting: For how many more cycles survivors are promoted at once.
 * @tested_nursery: The trigger when they were last kept young.
 * @tenure: The age at which they are.
 * @trigger: Start a cycle after this much allocation. Read by any thread, as are
 *	@external, @goal, @brake, @safe and @least.
 * @goal: The memory in use that pacing tries to stay below.
 * @brake: How far below that it sets in.
 * @safe: A thread stalls before it takes the heap past this.
 * @least: The lowest that @safe may be, so that the program gets on.
 * @keep: Return free memory beyond this total.
 * @wants_full: The next cycle should be a full one.
 * @cornered: It is the only way to make room, and so should not stop for the nursery.
 * @pressed: It should compact tightly.
 * @clogged: The room is all in holes and gaps, and ordinary cycles cannot gather it.
 */
struct kgc_policy {
	size_t named_limit;
	size_t base;
	size_t old;
	size_t holes;
	size_t gaps;
	size_t reusable;
	size_t settled;
	size_t settled_reusable;
	size_t floating;
	size_t settled_floating;
	size_t nursery;
	size_t external;
	size_t for_roots;
	size_t runway;
	unsigned int failed_minors;
	unsigned int failed_copies;
	bool full_paid;
	unsigned int promoting;
	size_t tested_nursery;
	u8 tenure;
	size_t trigger;
	size_t goal;
	size_t brake;
	size_t safe;
	size_t least;
	size_t keep;
	bool wants_full;
	bool cornered;
	bool pressed;
	bool clogged;
};

void kgc_policy_init(struct kgc_policy *policy, size_t named_limit);
void kgc_policy_learn(struct kgc_policy *policy, const struct kgc_outcome *outcome);
void kgc_policy_plan(struct kgc_policy *policy, const struct kgc_limits *limits);

/* After that: lets the heap grow through a cycle that is long and cannot yield, and the next. */
void kgc_policy_widen(struct kgc_policy *policy, const struct kgc_limits *limits);

/* &kgc_policy.safe, for an allocation that cannot use @useless of the free memory. */
size_t kgc_policy_safe(const struct kgc_policy *policy, size_t useless);

/* How much a thread may allocate for each pacing step; SIZE_MAX if it needs none. */
size_t kgc_policy_allowance(const struct kgc_policy *policy, size_t used);

/* Whether a full cycle should stop to free the nursery. */
bool kgc_policy_nursery_is_short(const struct kgc_policy *policy, size_t used, size_t allocated);

#endif /* KGC_CONTROL_POLICY_H */
