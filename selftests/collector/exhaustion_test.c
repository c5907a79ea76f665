// SPDX-License-Identifier: GPL-2.0
/*
 * A heap says ENOMEM only when it is at least 85% full of live objects, of
 * whatever size, and works again once they are dropped.
 */
#include "lib/raw.h"
#include "lib/test.h"

#define PROMISED_PERCENT	85

struct block {
	KGC_REF(struct block) next;
	uint64_t size;
	char rest[];
};

KGC_DEFINE_FLEX_TYPE(block_type, struct block, rest, next);

static struct block *new_block(size_t bytes)
{
	struct block *block = kgc_new_flex(&block_type, bytes - sizeof(*block));

	if (block)
		block->size = bytes;
	return block;
}

/* Adds blocks behind @head until there is no room. */
static void fill(struct block *head, size_t bytes)
{
	struct block *block;

	while ((block = new_block(bytes))) {
		kgc_store(&block->next, kgc_load(&head->next));
		kgc_store(&head->next, block);
	}
	CHECK(errno == ENOMEM);
}

static size_t bytes_held(struct block *block)
{
	size_t bytes = 0;

	for (; block; block = kgc_load(&block->next)) {
		CHECK(block->size == kgc_size(block));
		bytes += KGC_HEADER_BYTES + block->size;
	}
	return bytes;
}

/* Keeps one block in @period. The others are unlinked, so a stray word holds only one. */
static NOINLINE void thin_out(struct block *kept, size_t period)
{
	struct block *block;

	for (size_t i = 1; (block = kgc_load(&kept->next)); i++) {
		if (i % period) {
			kgc_store(&kept->next, kgc_load(&block->next));
			kgc_store(&block->next, NULL);
		} else {
			kept = block;
		}
	}
}

static bool is_full(size_t held)
{
	struct kgc_stats stats = heap_stats();

	if (held * 100 >= stats.max_bytes * PROMISED_PERCENT &&
	    stats.bytes_committed <= stats.max_bytes)
		return true;
	fprintf(stderr, "# %zu bytes held and %llu committed, of %llu\n", held,
		stats.bytes_committed, stats.max_bytes);
	return false;
}

FIXTURE(objects) {
};

/* An object takes @bytes, and @eighths of a region; above one eighth it is large. */
FIXTURE_VARIANT(objects) {
	size_t max_bytes;
	size_t bytes;
	int eighths;
};

FIXTURE_VARIANT_ADD(objects, small) { 4 * MIB, 40, 0 };
FIXTURE_VARIANT_ADD(objects, of_3_kb) { 8 * MIB, 3000, 0 };
FIXTURE_VARIANT_ADD(objects, barely_small) { 8 * MIB, 0, 1 };
FIXTURE_VARIANT_ADD(objects, barely_large) { 8 * MIB, 8, 1 };
FIXTURE_VARIANT_ADD(objects, over_half_a_region) { 16 * MIB, 8, 4 };
FIXTURE_VARIANT_ADD(objects, over_a_region) { 16 * MIB, 8, 8 };
FIXTURE_VARIANT_ADD(objects, of_megabytes) { 32 * MIB, 2 * MIB + 8, 0 };

FIXTURE_SETUP(objects)
{
	make_heap(variant->max_bytes);
}

FIXTURE_TEARDOWN(objects)
{
}

TEST_F(objects, fill_the_heap_twice)
{
	size_t bytes = variant->bytes + (variant->eighths << own_block()->region_shift) / 8;
	struct block *head = new_block(sizeof(*head));

	fill(head, bytes);
	EXPECT_TRUE(is_full(bytes_held(head)));
	thin_out(head, SIZE_MAX);
	scrub_stack();
	fill(head, bytes);
	EXPECT_TRUE(is_full(bytes_held(head)));
}

TEST(full_fragmented_heap_makes_room_for_other_sizes)
{
	const size_t sizes[] = { 200, 5000, 100 * KIB, 120 };
	struct block *head;

	make_heap(8 * MIB);
	head = new_block(sizeof(*head));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		fill(head, sizes[i]);
		EXPECT_TRUE(is_full(bytes_held(head)))
			TH_LOG("objects of %zu bytes", sizes[i]);
		thin_out(head, 2);
		scrub_stack();
	}
}

TEST(nearly_full_heap_keeps_allocating)
{
	struct block *head, *block;

	make_heap(8 * MIB);
	head = new_block(sizeof(*head));
	for (size_t held = 0; held < 8 * MIB * 80 / 100; held += KGC_HEADER_BYTES + 1000) {
		block = new_block(1000);
		ASSERT_NE(NULL, block);
		kgc_store(&block->next, head);
		head = block;
		make_garbage(scaled(2000, 500));
	}
	make_garbage(scaled(16, 4) * MIB);
	EXPECT_GE(bytes_held(head), 8 * MIB * 80 / 100);
}

#define FILLERS	4

static void *fill_from_thread(void *head)
{
	fill(head, 500);
	return NULL;
}

TEST(threads_fill_the_heap_together)
{
	struct block *heads[FILLERS];
	pthread_t threads[FILLERS];
	size_t held = 0;

	make_heap(8 * MIB);
	for (int i = 0; i < FILLERS; i++) {
		heads[i] = new_block(sizeof(struct block));
		ASSERT_EQ(0, kgc_pin(heads[i]));
	}
	for (int i = 0; i < FILLERS; i++)
		threads[i] = start_thread(fill_from_thread, heads[i]);
	for (int i = 0; i < FILLERS; i++) {
		join_thread(threads[i]);
		held += bytes_held(heads[i]);
	}
	EXPECT_TRUE(is_full(held));
	/* Cycles that keep giving way to minor ones would run by the hundred. */
	EXPECT_LT(heap_stats().overlapped_cycles, 20);
}

TEST_HARNESS_MAIN
