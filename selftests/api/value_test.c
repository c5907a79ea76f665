// SPDX-License-Identifier: GPL-2.0
/*
 * Tagged slots, with tags in the low bits, in the high bits and in both.
 */
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

#define TAGS	4

FIXTURE(value) {
};

/* A reference with any of the immediate tags in place of its own is not one. */
FIXTURE_VARIANT(value) {
	struct kgc_tagging tagging;
	uint64_t reference_tags[TAGS];
	uint64_t immediate_tags[TAGS];
};

#define HIGH(bits)	((uint64_t)(bits) << 48)

FIXTURE_VARIANT_ADD(value, low_bits) {
	KGC_LOW_TAGS(0x55), { 0, 2, 4, 6 }, { 1, 3, HIGH(0xffff) | 5, 7 }
};

FIXTURE_VARIANT_ADD(value, nan_boxed) {
	KGC_HIGH_TAGS(0xfffc, 0xfffc),
	{ HIGH(0xfffc), HIGH(0xfffd), HIGH(0xfffe) | 1, HIGH(0xffff) | 7 },
	{ 0, HIGH(0x7ffc), HIGH(0xfff8), HIGH(0x4009) }
};

FIXTURE_VARIANT_ADD(value, both) {
	{ .high_mask = 0xffff, .low_tags = 0x7e },
	{ 1, 2, 5, 6 },
	{ 0, 7, HIGH(1) | 1, HIGH(0xfff9) }
};

static FIXTURE_VARIANT(value) style;

FIXTURE_SETUP(value)
{
	struct kgc_config config = {
		.max_bytes = soak_heap_bytes(), .tagging = variant->tagging, .no_idle_trim = true
	};

	style = *variant;
	ASSERT_EQ(0, kgc_init(&config));
}

FIXTURE_TEARDOWN(value)
{
}

static uint64_t tagged(const struct node *node)
{
	return (uintptr_t)node | style.reference_tags[node->id % TAGS];
}

/* The node behind a word, which must still have the tag that it was given. */
static struct node *untagged(uint64_t word)
{
	struct node *node = (struct node *)(word & KGC_REF_BITS);

	CHECK(node_intact(node, node->id) && word == tagged(node));
	return node;
}

static NOINLINE void fill(KGC_VALUE *slots)
{
	for (size_t i = 0; i < WATCHED; i++)
		kgc_store_value(&slots[i], tagged(new_node(i)));
}

/* Checks what fill() stored. */
static NOINLINE size_t count_moved(KGC_VALUE *slots)
{
	size_t moved = 0;

	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = untagged(kgc_load_value(&slots[i]));

		CHECK(node->id == i);
		moved += node_moved(node);
	}
	return moved;
}

TEST_F(value, tags_survive_moves_in_and_between_generations)
{
	KGC_VALUE *slots = kgc_new_values(WATCHED);

	fill(slots);
	collect_minor(1);
	EXPECT_GE(count_moved(slots), WATCHED - STRAYS);
	promote_all();
	count_moved(slots);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_GE(count_moved(slots), WATCHED - STRAYS);

	/* The array is old now. Nothing loads these, so the collector heals them. */
	fill(slots);
	collect_minor(2);
	collect_full(1);
	count_moved(slots);
}

TEST_F(value, immediates_are_neither_traced_nor_changed)
{
	KGC_VALUE *slots = kgc_new_values(WATCHED);
	uint64_t *stored = calloc(WATCHED, sizeof(*stored));
	struct watch *watch = new_watch();
	struct nodes *nodes = watch_new_nodes(watch);

	/* Each is a reference, colours and all, in everything but its tag. */
	for (size_t i = 0; i < WATCHED; i++) {
		memcpy(&stored[i], &nodes->at[i], sizeof(*stored));
		stored[i] |= style.immediate_tags[i % TAGS];
	}
	/* A tag without an address is an immediate too. */
	memcpy(stored, style.reference_tags, sizeof(style.reference_tags));
	for (size_t i = 0; i < WATCHED; i++)
		kgc_store_value(&slots[i], stored[i]);

	collect_minor(1);
	drop_nodes(nodes);
	collect_full(1);
	EXPECT_LE(count_watched(watch), STRAYS);
	promote_all();
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_EQ(stored[i], kgc_load_value(&slots[i]));
}

/* A copy's slots are healed, and each of these would get a new colour if it were a reference. */
/* The gaps keep the small arrays out of reach of the sums of a few words on the stack. */
static NOINLINE void hold_immediates(struct nodes *holders, uint64_t word)
{
	for (size_t i = 0; i < WATCHED; i++) {
		KGC_VALUE *slot;

		make_garbage(4 * KIB);
		slot = kgc_new_values(1);
		kgc_store_value(slot, word | style.immediate_tags[i % TAGS]);
		kgc_store(&holders->at[i], (void *)slot);
	}
}

TEST_F(value, immediates_are_not_changed_when_their_holder_moves)
{
	struct nodes *holders = new_nodes(WATCHED);
	void *large = kgc_new_bytes(256 * KIB);
	uint64_t word = (uintptr_t)large | kgc__self->good_colours;

	hold_immediates(holders, word);
	scrub_stack();
	collect_minor(1);
	EXPECT_GE(heap_stats().objects_copied, WATCHED - STRAYS);
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_EQ(word | style.immediate_tags[i % TAGS],
			  kgc_load_value((KGC_VALUE *)kgc_load(&holders->at[i])));
	kgc_keep_alive(large);
}

TEST_F(value, tagged_locals_keep_their_objects_in_place)
{
	struct watch *watch = new_watch();
	struct nodes *nodes = watch_new_nodes(watch);
	volatile uint64_t locals[WATCHED];

	for (size_t i = 0; i < WATCHED; i++)
		locals[i] = tagged(kgc_load(&nodes->at[i]));
	drop_nodes(nodes);
	promote_all();
	ASSERT_EQ(0, kgc_trim());
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_EQ(kgc_load_weak(&watch->at[i]), untagged(locals[i]));
}

TEST_F(value, copies_of_stale_slots_are_good)
{
	KGC_VALUE *slots = kgc_new_values(WATCHED + 1);
	KGC_VALUE *clone;

	fill(slots);
	collect_minor(1);
	kgc_copy_values(slots + 1, slots, WATCHED);
	collect_minor(1);
	clone = kgc_clone(slots);
	kgc_copy_values(slots, slots + 1, WATCHED);
	collect_full(1);
	count_moved(slots);
	count_moved(clone + 1);
}

TEST_F(value, cas_compares_tags_but_not_colours)
{
	KGC_VALUE *slot = kgc_new_values(1);
	struct node *node = new_node(0);
	uint64_t immediate = 0x1230 | style.immediate_tags[0];

	kgc_store_value(slot, tagged(node));
	collect_full(1);
	EXPECT_FALSE(kgc_cas_value(slot, (uintptr_t)node | style.reference_tags[1], immediate));
	collect_full(1);
	EXPECT_TRUE(kgc_cas_value(slot, tagged(node), immediate));
	EXPECT_EQ(immediate, kgc_exchange_value(slot, tagged(node)));
	collect_minor(1);
	EXPECT_EQ(tagged(node), kgc_exchange_value(slot, immediate));
}

#define SHARED_SLOTS	1024

/* An immediate with every colour bit set, which a barrier would be tempted to strip. */
static uint64_t immediate_for(size_t slot)
{
	return KGC_REF_BITS | style.immediate_tags[slot % TAGS];
}

/* Slots change between the two kinds, and nodes move from slot to slot. */
static void shuffle(struct soaker *soaker)
{
	KGC_VALUE *slots = soaker->shared;
	size_t from = soak_pick(soaker, SHARED_SLOTS);
	size_t to = soak_pick(soaker, SHARED_SLOTS);
	uint64_t word = kgc_load_value(&slots[from]);

	if (word == immediate_for(from))
		word = tagged(new_node(soaker->steps));
	kgc_store_value(&slots[from], immediate_for(from));
	untagged(word);
	word = kgc_exchange_value(&slots[to], word);
	if (word != immediate_for(to))
		untagged(word);
}

TEST_F(value, slots_change_kind_in_every_phase)
{
	KGC_VALUE *slots = kgc_new_values(SHARED_SLOTS);

	for (size_t i = 0; i < SHARED_SLOTS; i++)
		kgc_store_value(&slots[i], immediate_for(i));
	soak(shuffle, slots);
}

TEST_HARNESS_MAIN
