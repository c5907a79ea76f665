// SPDX-License-Identifier: GPL-2.0
/*
 * What a root holds and what it must not: pins that end in mid-cycle, more roots
 * than can be recorded, and words that point at what only looks like an object.
 */
#include "lib/raw.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/watch.h"

/* Leaves the watched nodes nothing but their pins. */
static NOINLINE void pin_watched(struct watch *watch, uintptr_t *hidden)
{
	struct nodes *nodes = watch_new_nodes(watch);

	for (size_t i = 0; i < WATCHED; i++) {
		hidden[i] = hide(kgc_load(&nodes->at[i]));
		CHECK(!kgc_pin(reveal(hidden[i])));
	}
	drop_nodes(nodes);
}

/* The receiver of a pinned object may have given its roots already. */
TEST(object_that_is_unpinned_in_any_step_lasts_the_cycle)
{
	uintptr_t *hidden = calloc(WATCHED, sizeof(*hidden));

	make_heap(16 * MIB);
	for (int minor = 0; minor < 2; minor++) {
		struct node *received[WATCHED] = {};
		struct watch *watch = new_watch();
		struct stepper stepper;
		size_t count = 0;

		pin_watched(watch, hidden);
		stepper_start(&stepper, minor);
		do {
			kgc_poll();
			for (size_t i = 0; i < 2 * STRAYS && count < WATCHED; i++, count++) {
				received[count] = reveal(hidden[count]);
				CHECK(!kgc_unpin(received[count]));
			}
		} while (stepper_next(&stepper));
		stepper_finish(&stepper);
		ASSERT_EQ(WATCHED, count_watched(watch));
		while (count--)
			ASSERT_EQ(received[count], kgc_load_weak(&watch->at[count]));
	}
}

static NOINLINE void move_watched_to(struct watch *watch, void **words)
{
	struct nodes *nodes = watch_new_nodes(watch);

	for (size_t i = 0; i < WATCHED; i++)
		words[i] = kgc_load(&nodes->at[i]);
	drop_nodes(nodes);
}

/* In a heap this empty, the collector records little more than 4 MiB of them. */
TEST(roots_that_cannot_be_recorded_hold_their_objects_in_place)
{
	const size_t fillers = 6 * MIB / sizeof(void *);
	void **words = calloc(fillers + WATCHED, sizeof(*words));
	struct kgc_stack stack;
	struct watch *watch;
	void *filler;

	make_heap(16 * MIB);
	watch = new_watch();
	filler = kgc_new_bytes(256 * KIB);
	ASSERT_EQ(0, kgc_stack_register(&stack, words, (fillers + WATCHED) * sizeof(*words)));
	ASSERT_EQ(0, kgc_stack_enter(&stack));
	for (size_t i = 0; i < fillers; i++)
		words[i] = filler;
	move_watched_to(watch, words + fillers);
	ASSERT_EQ(0, kgc_stack_leave(&stack));

	collect_full(1);
	ASSERT_EQ(WATCHED, count_watched(watch));
	ASSERT_EQ(0, kgc_stack_enter(&stack));
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_EQ(words[fillers + i], kgc_load_weak(&watch->at[i]));
}

/* Buffers are not cleared, so the unused part of one may hold any earlier object. */
TEST(word_that_points_past_the_last_object_of_a_buffer_holds_nothing)
{
	struct node *node, *leftover;
	char *unused;

	make_heap(16 * MIB);
	node = new_node(0);
	unused = (char *)own_block()->cursor;
	memset(unused, 'A', NODE_BYTES);
	memcpy(unused, (char *)node - KGC_HEADER_BYTES, KGC_HEADER_BYTES);
	leftover = (struct node *)(unused + KGC_HEADER_BYTES);
	ASSERT_EQ(0, kgc_collect());
	EXPECT_EQ(NODE_BYTES, heap_stats().bytes_live);
	kgc_keep_alive(leftover);
	kgc_keep_alive(node);
}

/* Each parent is the only way to a watched node. */
static NOINLINE struct nodes *new_parents(struct watch *watch, uintptr_t *hidden)
{
	struct nodes *nodes = watch_new_nodes(watch);

	for (size_t i = 0; i < WATCHED; i++) {
		struct node *parent = new_node(i);

		kgc_store(&parent->other, kgc_exchange(&nodes->at[i], parent));
		hidden[i] = hide(parent);
	}
	return nodes;
}

/* The locals keep the region, and with it what the copies have left behind. */
TEST(word_that_points_where_an_object_used_to_be_holds_nothing)
{
	uintptr_t *hidden = calloc(WATCHED, sizeof(*hidden));
	struct nodes *parents;
	struct watch *watch;
	void *stale[WATCHED];

	make_heap(16 * MIB);
	watch = new_watch();
	parents = new_parents(watch, hidden);
	scrub_stack();
	collect_minor(1);
	drop_nodes(parents);
	for (size_t i = 0; i < WATCHED; i++)
		stale[i] = reveal(hidden[i]);
	kgc_keep_alive(stale);
	collect_minor(1);
	EXPECT_LE(count_watched(watch), STRAYS);
	kgc_keep_alive(stale);
}

TEST_HARNESS_MAIN
