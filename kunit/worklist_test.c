// SPDX-License-Identifier: GPL-2.0
/*
 * Worklists of words. The heap's worklist of roots stands for any, since the heap empties it.
 */
#include "fixture.h"

#define WORDS	(3 * KGC_CHUNK_BYTES / sizeof(u64))
#define BATCH	37

static struct kgc_worklist *roots_of(struct kgc_heap *heap)
{
	return &collector_of(heap)->roots.noted;
}

/* Offers the numbers below @count in batches. Returns how many went in. */
static size_t add_numbers(struct kgc_heap *heap, size_t count, size_t max_bytes)
{
	size_t done = 0, added;
	u64 words[BATCH];

	do {
		for (int i = 0; i < BATCH; i++)
			words[i] = done + i;
		added = kgc_worklist_add(&heap->chunks, roots_of(heap), words,
					 min_t(size_t, BATCH, count - done), max_bytes);
		done += added;
	} while (added);
	return done;
}

static void expect_numbers(struct kunit *test, struct kgc_worklist *worklist, size_t count)
{
	struct kgc_heap *heap = test->priv;
	DECLARE_BITMAP(seen, WORDS) = {};
	u64 words[BATCH - 1];
	size_t taken;

	while ((taken = kgc_worklist_take(&heap->chunks, worklist, words, ARRAY_SIZE(words)))) {
		while (taken--) {
			KUNIT_ASSERT_LT(test, words[taken], count);
			KUNIT_ASSERT_FALSE(test, __test_and_set_bit(words[taken], seen));
		}
	}
	KUNIT_EXPECT_EQ(test, bitmap_weight(seen, WORDS), count);
	KUNIT_EXPECT_EQ(test, kgc_worklist_bytes(worklist), 0);
}

static void each_word_comes_out_once(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;

	KUNIT_EXPECT_EQ(test, add_numbers(heap, WORDS, SIZE_MAX), WORDS);
	KUNIT_EXPECT_LE(test, kgc_worklist_bytes(roots_of(heap)),
			WORDS * sizeof(u64) + KGC_CHUNK_BYTES);
	expect_numbers(test, roots_of(heap), WORDS);
}

static void a_full_worklist_says_what_it_took(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	size_t added;

	KUNIT_EXPECT_EQ(test, add_numbers(heap, WORDS, 0), 0);
	added = add_numbers(heap, WORDS, 2 * KGC_CHUNK_BYTES);
	KUNIT_EXPECT_EQ(test, kgc_worklist_bytes(roots_of(heap)), 2 * KGC_CHUNK_BYTES);
	expect_numbers(test, roots_of(heap), added);
}

static void moving_takes_everything(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_worklist moved;

	add_numbers(heap, WORDS, SIZE_MAX);
	kgc_worklist_move(&moved, roots_of(heap));
	expect_numbers(test, roots_of(heap), 0);
	expect_numbers(test, &moved, WORDS);
}

static void only_a_few_chunks_are_kept_spare(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	size_t spare;

	add_numbers(heap, SIZE_MAX, SZ_2M);
	kgc_worklist_empty(&heap->chunks, roots_of(heap));
	spare = kgc_worklist_bytes(&heap->chunks.spare);
	KUNIT_EXPECT_LT(test, spare, SZ_2M);
	add_numbers(heap, 1, SIZE_MAX);
	KUNIT_EXPECT_EQ(test, kgc_worklist_bytes(&heap->chunks.spare), spare - KGC_CHUNK_BYTES);
	expect_numbers(test, roots_of(heap), 1);
	kgc_chunks_shrink(&heap->chunks);
	KUNIT_EXPECT_EQ(test, kgc_worklist_bytes(&heap->chunks.spare), 0);
}

static void a_marker_takes_its_own_tasks_first_and_then_steals(struct kunit *test)
{
	struct kgc_marking *marking = &collector_of(test->priv)->marking;
	struct kgc_marker *victim = kgc_driver_marker(marking);
	struct kgc_marker *thief = marking->markers[KGC_FIRST_ASSIST + 1];

	kgc_marker_push(victim, KGC_OLD, 8);
	kgc_marker_share(victim, KGC_OLD, 1);
	kgc_marker_push(thief, KGC_OLD, 16);
	kgc_marker_share(thief, KGC_OLD, 1);
	KUNIT_EXPECT_FALSE(test, kgc_marker_refill(thief, KGC_YOUNG));
	for (u64 task = 16; task; task -= 8) {
		KUNIT_EXPECT_GT(test, kgc_marking_grey_bytes(marking, KGC_OLD), 0);
		KUNIT_ASSERT_TRUE(test, kgc_marker_refill(thief, KGC_OLD));
		KUNIT_EXPECT_EQ(test, thief->stacks[KGC_OLD].tasks[0], task);
	}
	KUNIT_EXPECT_FALSE(test, kgc_marker_refill(thief, KGC_OLD));
	KUNIT_EXPECT_EQ(test, kgc_marking_grey_bytes(marking, KGC_OLD), 0);
}

static struct kunit_case worklist_cases[] = {
	KUNIT_CASE(each_word_comes_out_once),
	KUNIT_CASE(a_full_worklist_says_what_it_took),
	KUNIT_CASE(moving_takes_everything),
	KUNIT_CASE(only_a_few_chunks_are_kept_spare),
	KUNIT_CASE(a_marker_takes_its_own_tasks_first_and_then_steals),
	{}
};

static struct kunit_suite worklist_suite = {
	.name = "kgc_worklist",
	.init = test_heap_init,
	.test_cases = worklist_cases,
};

kunit_test_suite(worklist_suite);
