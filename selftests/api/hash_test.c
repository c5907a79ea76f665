// SPDX-License-Identifier: GPL-2.0
/*
 * The identity hash.
 */
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

/* A node's count remembers its first hash. */
static NOINLINE void check_hash(struct node *node)
{
	uint64_t hash = kgc_hash(node);
	uint64_t first = __atomic_exchange_n(&node->count, hash, __ATOMIC_RELAXED);

	CHECK(hash && (!first || first == hash) && node_intact(node, node->id));
}

static NOINLINE size_t check_and_count_moved(struct nodes *nodes)
{
	size_t moved = 0;

	for (size_t i = 0; i < nodes->length; i++) {
		check_hash(kgc_load(&nodes->at[i]));
		moved += node_moved(kgc_load(&nodes->at[i]));
	}
	return moved;
}

TEST(survives_moves_in_both_generations)
{
	struct nodes *nodes;

	make_heap(16 * MIB);
	nodes = watch_new_nodes(new_watch());
	check_and_count_moved(nodes);
	collect_minor(1);
	EXPECT_GE(check_and_count_moved(nodes), WATCHED - STRAYS);
	promote_all();
	check_and_count_moved(nodes);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_GE(check_and_count_moved(nodes), WATCHED - STRAYS);
}

TEST(of_a_large_object_leaves_its_size_alone)
{
	uint32_t hash;
	void *large;

	make_heap(16 * MIB);
	large = kgc_new_bytes(MIB + 1);
	hash = kgc_hash(large);
	promote_all();
	collect_full(1);
	EXPECT_NE(0, hash);
	EXPECT_EQ(hash, kgc_hash(large));
	EXPECT_EQ(MIB + 1, kgc_size(large));
}

TEST(is_not_cloned)
{
	size_t same = 0;

	make_heap(16 * MIB);
	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = new_node(i);
		uint32_t hash = kgc_hash(node);

		same += hash == kgc_hash(kgc_clone(node));
	}
	EXPECT_LE(same, 1);
}

#define BUCKETS		256
#define ROUNDS		8

/* Random hashes would put 16 in a bucket, and over 60 about once in 10^15 runs. */
TEST(spreads_out_although_addresses_are_reused)
{
	int buckets[BUCKETS] = { 0 };
	uint32_t firsts[ROUNDS];

	make_heap(4 * MIB);
	for (int round = 0; round < ROUNDS; round++) {
		firsts[round] = kgc_hash(new_node(0));
		for (int earlier = 0; earlier < round; earlier++)
			ASSERT_NE(firsts[earlier], firsts[round]);
		for (int i = 0; i < 2 * BUCKETS; i++)
			ASSERT_LE(++buckets[kgc_hash(new_node(0)) % BUCKETS], 60);
		collect_minor(1);
	}
}

#define SHARED_NODES	4096

/* The first request for a node's hash races with another, and with the collector's header bit. */
static void hash_or_replace(struct soaker *soaker)
{
	struct nodes *nodes = soaker->shared;
	size_t index = soak_pick(soaker, SHARED_NODES >> soak_pick(soaker, 12));
	struct node *node = kgc_load(&nodes->at[index]);

	if (node && soak_pick(soaker, 4))
		check_hash(node);
	else
		kgc_store(&nodes->at[index], new_node(index));
}

TEST(is_the_same_for_every_thread_in_every_phase)
{
	make_heap(soak_heap_bytes());
	soak(hash_or_replace, new_nodes(SHARED_NODES));
}

TEST_HARNESS_MAIN
