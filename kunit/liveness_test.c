// SPDX-License-Identifier: GPL-2.0
/*
 * The cache of live bytes. It needs only the regions' counters, so these have no memory.
 */
#include <linux/prandom.h>

#include "fixture.h"

#define REGIONS		(2 * KGC_LIVENESS_ENTRIES + 2)

struct counters {
	struct kgc_space space;
	struct kgc_liveness caches[2];
	struct kgc_region *pointers[REGIONS];
	struct kgc_region regions[REGIONS];
	long expected[REGIONS];
};

static int liveness_init(struct kunit *test)
{
	struct counters *counters = kunit_kzalloc(test, sizeof(*counters), GFP_KERNEL);

	if (!counters)
		return -ENOMEM;
	kgc_layout_init(&counters->space.layout, SZ_1G, 0, false);
	counters->space.regions = counters->pointers;
	for (int i = 0; i < REGIONS; i++)
		counters->pointers[i] = &counters->regions[i];
	test->priv = counters;
	return 0;
}

static void add(struct counters *counters, int cache, unsigned long region, size_t bytes)
{
	unsigned long object = (region << counters->space.layout.region_shift) + bytes;

	kgc_liveness_add(&counters->caches[cache], &counters->space, object, bytes);
	counters->expected[region] += bytes;
}

static long marked(struct counters *counters, unsigned long region)
{
	return atomic_long_read(&counters->regions[region].marked_bytes);
}

static void hits_stay_private_until_a_flush(struct kunit *test)
{
	struct counters *counters = test->priv;

	add(counters, 0, 1, 16);
	add(counters, 0, 2, 64);
	add(counters, 0, 1, 24);
	KUNIT_EXPECT_EQ(test, marked(counters, 1), 0);
	for (int i = 0; i < 2; i++) {
		kgc_liveness_flush(&counters->caches[0], &counters->space);
		KUNIT_EXPECT_EQ(test, marked(counters, 0), 0);
		KUNIT_EXPECT_EQ(test, marked(counters, 1), 40);
	}
}

static void a_collision_evicts_even_region_zero(struct kunit *test)
{
	struct counters *counters = test->priv;

	add(counters, 0, 0, 16);
	add(counters, 0, KGC_LIVENESS_ENTRIES, 32);
	KUNIT_EXPECT_EQ(test, marked(counters, 0), 16);
	KUNIT_EXPECT_EQ(test, marked(counters, KGC_LIVENESS_ENTRIES), 0);
}

static void two_workers_lose_no_byte(struct kunit *test)
{
	struct counters *counters = test->priv;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (int i = 0; i < 20 * REGIONS; i++)
		add(counters, i % 2, prandom_u32_state(&random) % REGIONS, 16 + i % 7 * 8);
	for (int i = 0; i < 2; i++)
		kgc_liveness_flush(&counters->caches[i], &counters->space);
	for (int i = 0; i < REGIONS; i++)
		KUNIT_ASSERT_EQ(test, marked(counters, i), counters->expected[i]);
}

static struct kunit_case liveness_cases[] = {
	KUNIT_CASE(hits_stay_private_until_a_flush),
	KUNIT_CASE(a_collision_evicts_even_region_zero),
	KUNIT_CASE(two_workers_lose_no_byte),
	{}
};

static struct kunit_suite liveness_suite = {
	.name = "kgc_liveness",
	.init = liveness_init,
	.test_cases = liveness_cases,
};

kunit_test_suite(liveness_suite);
