// SPDX-License-Identifier: GPL-2.0
/*
 * The sequences that abi.rst gives to compilers, with libkgc's symbols for slow paths.
 */
#include "emitted/emitted.h"
#include "lib/test.h"

#define BUCKETS		64
#define CYCLES		scaled(30, 6)

struct cell {
	KGC_REF(struct cell) next;
	uint64_t number;
};

KGC_DEFINE_TYPE(cell_type, struct cell, next);

/* Each round puts a cell in front of every list, and cuts the list after the second. */
static void run_round(struct kgc_thread_block *block, uint64_t *slots, uint64_t round)
{
	uint64_t header = (*cell_type.cache ^ block->type_key) |
			  sizeof(struct cell) << KGC_HEADER_SIZE_SHIFT;

	for (uint64_t i = 0; i < BUCKETS; i++) {
		struct cell *cell = emitted_new(block, &cell_type, header);
		struct cell *first = emitted_load(block, &slots[i]);
		struct cell *second = first ? emitted_load(block, &first->next) : NULL;

		CHECK(cell && !cell->number && kgc_size(cell) == sizeof(*cell));
		CHECK(!emitted_load(block, &cell->next));
		CHECK(round < 1 || first->number == (round - 1) * BUCKETS + i);
		CHECK(round < 2 || second->number == (round - 2) * BUCKETS + i);
		cell->number = round * BUCKETS + i;
		emitted_store(block, &cell->next, first);
		emitted_store(block, &slots[i], cell);
		if (first)
			emitted_store(block, &first->next, NULL);
	}
}

TEST(sequences_keep_lists_whole_while_they_move)
{
	struct kgc_thread_block *block;
	struct collector collector;
	uint64_t *slots;

	ASSERT_EQ(0, setenv("KGC_OPTIONS", "verify", 1));
	make_heap(16 * MIB);
	block = kgc_current_block();
	slots = kgc_new_refs(BUCKETS);
	ASSERT_NE(NULL, kgc_new(&cell_type));
	collector_start(&collector, 5);
	for (uint64_t round = 0; (size_t)read_count(&collector.cycles) < CYCLES; round++)
		run_round(block, slots, round);
	collector_stop(&collector);
	EXPECT_GT(heap_stats().objects_copied, BUCKETS);
}

TEST_HARNESS_MAIN
