// SPDX-License-Identifier: GPL-2.0
/*
 * Ephemerons: a value lives for as long as its key does, and no longer.
 */
#include "lib/raw.h"
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

struct pairs {
	uint64_t first;		/* the number of the first key of a chain */

	KGC_REF(struct node) head;
	KGC_REF(struct kgc_ephemeron) at[];
};

KGC_DEFINE_FLEX_TYPE(pairs_type, struct pairs, at, head);

static struct pairs *new_pairs(size_t count)
{
	struct pairs *pairs = kgc_new_flex(&pairs_type, count);

	CHECK(pairs);
	return pairs;
}

static void add_pair(struct pairs *pairs, size_t index, struct node *key, struct node *value)
{
	struct kgc_ephemeron *pair = kgc_new_ephemeron(key, value);

	CHECK(pair);
	kgc_store(&pairs->at[index], pair);
}

/* Counts those with a key, and checks that just those have a value. */
static NOINLINE size_t count_pairs(struct pairs *pairs, size_t count)
{
	size_t alive = 0;

	for (size_t i = 0; i < count; i++) {
		struct kgc_ephemeron *pair = kgc_load(&pairs->at[i]);
		struct node *key = kgc_ephemeron_key(pair);
		struct node *value = kgc_ephemeron_get(pair);

		CHECK(key ? node_intact(key, key->id) && node_intact(value, value->id) : !value);
		alive += !!key;
	}
	return alive;
}

FIXTURE(ephemeron) {
	struct pairs *pairs;
	struct nodes *keys;
	struct watch *values;
};

/* A pair is never older than its key. */
FIXTURE_VARIANT(ephemeron) {
	enum { NOTHING_OLD, KEYS_OLD, PAIRS_OLD, VALUES_OLD } age;
};

FIXTURE_VARIANT_ADD(ephemeron, all_young) { NOTHING_OLD };
FIXTURE_VARIANT_ADD(ephemeron, old_keys) { KEYS_OLD };
FIXTURE_VARIANT_ADD(ephemeron, young_values) { PAIRS_OLD };
FIXTURE_VARIANT_ADD(ephemeron, all_old) { VALUES_OLD };

/* Every value points back at its key. */
FIXTURE_SETUP(ephemeron)
{
	struct nodes *values;

	make_heap(16 * MIB);
	self->keys = watch_new_nodes(new_watch());
	self->pairs = new_pairs(WATCHED);
	self->values = new_watch();
	CHECK(!kgc_pin(self->keys) && !kgc_pin(self->pairs) && !kgc_pin(self->values));
	if (variant->age == KEYS_OLD)
		promote_all();
	for (size_t i = 0; i < WATCHED; i++)
		add_pair(self->pairs, i, kgc_load(&self->keys->at[i]), NULL);
	if (variant->age == PAIRS_OLD)
		promote_all();
	values = watch_new_nodes(self->values);
	for (size_t i = 0; i < WATCHED; i++) {
		kgc_store(&kgc_load(&values->at[i])->other, kgc_load(&self->keys->at[i]));
		kgc_ephemeron_set(kgc_load(&self->pairs->at[i]), kgc_load(&values->at[i]));
	}
	drop_nodes(values);
	if (variant->age == VALUES_OLD)
		promote_all();
}

FIXTURE_TEARDOWN(ephemeron)
{
}

TEST_F(ephemeron, a_live_key_keeps_its_value)
{
	collect_minor(2);
	collect_full(2);
	EXPECT_EQ(WATCHED, count_watched(self->values));
	for (size_t i = 0; i < WATCHED; i++) {
		struct kgc_ephemeron *pair = kgc_load(&self->pairs->at[i]);

		ASSERT_EQ(kgc_load(&self->keys->at[i]), kgc_ephemeron_key(pair));
		ASSERT_EQ(kgc_load_weak(&self->values->at[i]), kgc_ephemeron_get(pair));
	}
}

TEST_F(ephemeron, a_value_does_not_keep_its_own_key)
{
	drop_nodes(self->keys);
	if (variant->age == NOTHING_OLD)
		collect_minor(1);
	else
		collect_full(1);
	EXPECT_LE(count_watched(self->values), STRAYS);
	collect_full(1);
	EXPECT_LE(count_pairs(self->pairs, WATCHED), STRAYS);
}

TEST_F(ephemeron, a_dead_pair_keeps_no_value)
{
	for (size_t i = 0; i < WATCHED; i++)
		kgc_store(&self->pairs->at[i], NULL);
	collect_full(1);
	EXPECT_LE(count_watched(self->values), STRAYS);
}

/* No helper shows the value then, but a debugger would follow it into freed memory. */
TEST_F(ephemeron, a_value_is_cleared_together_with_its_key)
{
	size_t values = 0;

	drop_nodes(self->keys);
	collect_full(1);
	for (size_t i = 0; i < WATCHED; i++)
		values += !!raw_slot((uint64_t *)kgc_load(&self->pairs->at[i]) + 1);
	EXPECT_LE(values, STRAYS);
}

#define KEY_PERIOD	100

static NOINLINE void make_keys_of(struct node *list, struct pairs *pairs, struct watch *children)
{
	struct nodes *nodes = watch_new_nodes(children);

	for (size_t i = 0; i < WATCHED; i++, list = list_at(list, KEY_PERIOD)) {
		kgc_store(&list->other, kgc_load(&nodes->at[i]));
		add_pair(pairs, i, list, new_node(i));
	}
	drop_nodes(nodes);
}

/*
 * Young objects are scanned first, so the pairs wait for their keys. Those are too
 * dense to move, and so get their cards from that scan alone.
 */
TEST(an_old_key_that_wakes_a_young_pair_keeps_its_own_young_objects)
{
	struct watch *children;
	struct pairs *pairs;
	struct node *list;

	make_heap(16 * MIB);
	list = new_list(WATCHED * KEY_PERIOD, 0);
	promote_all();
	pairs = new_pairs(WATCHED);
	children = new_watch();
	make_keys_of(list, pairs, children);
	scrub_stack();
	collect_full(1);
	collect_minor(1);
	ASSERT_EQ(WATCHED, count_watched(children));
	EXPECT_EQ(WATCHED, count_pairs(pairs, WATCHED));
	kgc_keep_alive(list);
}

struct value_pairs {
	KGC_REF(struct kgc_value_ephemeron) at[WATCHED];
};

TEST(tagged_values)
{
	struct kgc_config config = {
		.max_bytes = 16 * MIB, .tagging = KGC_LOW_TAGS(0x55), .no_idle_trim = true
	};
	struct value_pairs *pairs;
	struct nodes *keys;
	size_t cleared = 0;

	ASSERT_EQ(0, kgc_init(&config));
	pairs = kgc_new_refs(WATCHED);
	keys = watch_new_nodes(new_watch());
	for (size_t i = 0; i < WATCHED; i++)
		kgc_store(&pairs->at[i], kgc_new_value_ephemeron(kgc_load(&keys->at[i]), ~0ULL));
	promote_all();
	for (size_t i = 0; i < WATCHED; i++) {
		ASSERT_EQ(~0ULL, kgc_value_ephemeron_get(kgc_load(&pairs->at[i])));
		kgc_value_ephemeron_set(kgc_load(&pairs->at[i]), (uintptr_t)new_node(i) + 2);
	}
	recycle_heap();
	for (size_t i = 0; i < WATCHED; i++) {
		uint64_t word = kgc_value_ephemeron_get(kgc_load(&pairs->at[i]));

		ASSERT_TRUE(node_intact((struct node *)(word - 2), i));
	}

	drop_nodes(keys);
	collect_full(1);
	for (size_t i = 0; i < WATCHED; i++) {
		struct kgc_value_ephemeron *pair = kgc_load(&pairs->at[i]);

		kgc_value_ephemeron_set(pair, 1);
		cleared += !kgc_value_ephemeron_key(pair) && !kgc_value_ephemeron_get(pair);
	}
	EXPECT_GE(cleared, WATCHED - STRAYS);
}

/* Each value is the next key. The stride scatters the links, so no order of scanning helps. */
static NOINLINE struct pairs *new_chain(size_t length, size_t stride)
{
	struct pairs *pairs = new_pairs(length);
	struct node *value = new_node(length);

	for (size_t id = length; id--;) {
		struct node *key = new_node(id);

		add_pair(pairs, id * stride % length, key, value);
		value = key;
	}
	kgc_store(&pairs->head, value);
	return pairs;
}

/* Natively, a pass for each link would take 10^10 steps, far longer than a case may. */
TEST(a_long_chain_takes_linear_work)
{
	size_t length = is_native() ? 1 << 18 : scaled(1 << 13, 1 << 10);
	struct kgc_stats before, after;
	struct pairs *pairs;

	make_heap(256 * MIB);
	pairs = new_chain(length, 40503);
	scrub_stack();
	before = heap_stats();
	collect_minor(1);
	collect_full(1);
	after = heap_stats();
	EXPECT_EQ(length, count_pairs(pairs, length));
	EXPECT_LT(after.handshakes - before.handshakes, 100);
	EXPECT_LT(after.objects_marked_young + after.objects_marked_old -
		  before.objects_marked_young - before.objects_marked_old, 10 * length);
}

static void *build_chain(void *length)
{
	struct pairs *pairs = new_chain((size_t)length, 1);

	CHECK(!kgc_pin(pairs));
	return pairs;
}

/* One stale key would keep the rest, so a thread that is gone has built the chain. */
TEST(a_chain_dies_in_one_cycle)
{
	size_t length = 1000;
	struct pairs *pairs;

	make_heap(16 * MIB);
	pairs = join_thread(start_thread(build_chain, (void *)length));
	collect_full(1);
	kgc_store(&pairs->head, NULL);
	collect_full(1);
	EXPECT_EQ(0, count_pairs(pairs, length));
}

#define RING	128

struct chains {
	KGC_REF(struct pairs) at[SOAK_THREADS];
};

/* Checks a link, and now and then drops the first and adds a last. */
static void slide_chain(struct soaker *soaker)
{
	struct chains *chains = soaker->shared;
	struct pairs *pairs = kgc_load(&chains->at[soaker->index]);
	uint64_t id = pairs->first + soak_pick(soaker, RING);
	struct kgc_ephemeron *pair = kgc_load(&pairs->at[id % RING]);
	struct node *key = kgc_ephemeron_key(pair);

	CHECK(node_intact(key, id) && node_intact(kgc_ephemeron_get(pair), id + 1));
	if (soak_pick(soaker, 64))
		return;

	id = pairs->first++;
	kgc_store(&pairs->head, kgc_ephemeron_get(kgc_load(&pairs->at[id % RING])));
	key = kgc_ephemeron_get(kgc_load(&pairs->at[(id + RING - 1) % RING]));
	add_pair(pairs, id % RING, key, new_node(id + RING + 1));
}

TEST(a_chain_holds_while_it_changes_in_every_phase)
{
	struct chains *chains;

	make_heap(soak_heap_bytes());
	chains = kgc_new_refs(SOAK_THREADS);
	for (int i = 0; i < SOAK_THREADS; i++)
		kgc_store(&chains->at[i], new_chain(RING, 1));
	soak(slide_chain, chains);
	EXPECT_EQ(RING, count_pairs(kgc_load(&chains->at[0]), RING));
}

/* Nothing but the pair leads to its key, which a load may rescue as marking ends. */
static void rescue_key(struct soaker *soaker)
{
	struct pairs *pairs = soaker->shared;
	size_t index = soaker->index * RING + soak_pick(soaker, RING >> soak_pick(soaker, 7));
	struct kgc_ephemeron *pair = kgc_load(&pairs->at[index]);
	struct node *value = pair ? kgc_ephemeron_get(pair) : NULL;
	struct node *key = value ? kgc_load(&value->other) : new_node(index);
	struct node *fresh = new_node(~index);

	kgc_store(&fresh->other, key);
	if (!value) {
		add_pair(pairs, index, key, fresh);
		return;
	}
	CHECK(node_intact(value, ~index) && node_intact(key, index));
	CHECK(kgc_ephemeron_key(pair) == key);
	kgc_ephemeron_set(pair, fresh);
}

TEST(a_value_comes_with_its_key_in_every_phase)
{
	make_heap(soak_heap_bytes());
	soak(rescue_key, new_pairs(SOAK_THREADS * RING));
}

TEST_HARNESS_MAIN
