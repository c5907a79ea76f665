// SPDX-License-Identifier: GPL-2.0
/*
 * -DKGC_DEBUG stops a bad store where it is made, and lets every good one by.
 */
#define KGC_DEBUG
#define KGC_TAGGING	KGC_LOW_TAGS(0x55)

#include "lib/list.h"
#include "lib/test.h"

struct holder {
	KGC_REF(struct node) strong;
	KGC_WEAK(struct node) weak;
	KGC_VALUE value;

	KGC_REF(struct node) forgotten;
	KGC_REF(struct node) tail[];
};

KGC_DEFINE_FLEX_TYPE(holder_type, struct holder, tail, strong, weak, value);

static struct holder *new_holder(size_t tail_length)
{
	struct kgc_config config = { .max_bytes = 16 * MIB, .tagging = KGC_TAGGING };
	struct holder *holder;

	CHECK(!kgc_init(&config));
	holder = kgc_new_flex(&holder_type, tail_length);
	CHECK(holder);
	return holder;
}

static int store_to_an_unlisted_slot(void *unused)
{
	kgc_store(&new_holder(0)->forgotten, NULL);
	return 0;
}

static int swap_an_unlisted_slot(void *unused)
{
	return !kgc_cas(&new_holder(0)->forgotten, NULL, NULL);
}

static int store_to_a_weak_slot_as_strong(void *unused)
{
	kgc_store(&((struct node *)new_holder(0))->other, NULL);
	return 0;
}

static int store_past_the_tail(void *unused)
{
	kgc_store(&new_holder(2)->tail[2], NULL);
	return 0;
}

static int store_an_interior_pointer(void *unused)
{
	struct holder *holder = new_holder(0);

	kgc_store(&holder->strong, (struct node *)&new_node(0)->id);
	return 0;
}

static int store_a_tagged_pointer_to_malloc(void *unused)
{
	kgc_store_value(&new_holder(0)->value, (uintptr_t)malloc(8) + 2);
	return 0;
}

static int store_to_a_global(void *unused)
{
	static struct node global;

	new_holder(0);
	kgc_store(&global.next, NULL);
	return 0;
}

static int store_under_another_tagging(void *unused)
{
	make_heap(16 * MIB);
	kgc_store_value(kgc_new_values(1), 1);
	return 0;
}

static const struct {
	int (*make)(void *unused);
	const char *message;
} mistakes[] = {
	{ store_to_an_unlisted_slot, "offset 24 of type \"struct holder\"" },
	{ swap_an_unlisted_slot, "offset 24 of type \"struct holder\"" },
	{ store_to_a_weak_slot_as_strong, "offset 8 of type \"struct holder\"" },
	{ store_past_the_tail, "in no live object" },
	{ store_an_interior_pointer, "not the start of a live object" },
	{ store_a_tagged_pointer_to_malloc, "offset 16 of type \"struct holder\"" },
	{ store_to_a_global, "in no live object" },
	{ store_under_another_tagging, "KGC_TAGGING is not" },
};

TEST(a_bad_store_aborts_with_a_message)
{
	for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
		struct child child;

		run_child(&child, mistakes[i].make, NULL);
		EXPECT_EQ(SIGABRT, child.signal);
		EXPECT_TRUE(child_said(&child, mistakes[i].message));
	}
}

static void store_every_way(struct holder *holder, size_t index)
{
	struct node *node = new_node(index);
	struct kgc_ephemeron *pair = kgc_new_ephemeron(node, holder);

	kgc_store_weak(&holder->weak, kgc_exchange(&holder->strong, node));
	kgc_store_value(&holder->value, index % 2 ? index : (uintptr_t)node + 4);
	kgc_store(&holder->tail[index], kgc_clone(node));
	kgc_ephemeron_set(pair, kgc_load(&holder->tail[0]));
}

TEST(good_stores_pass_in_small_and_large_objects_of_any_age)
{
	struct holder *small = new_holder(100), *large = new_holder(100000);
	size_t rounds = scaled(12, 4);

	for (size_t i = 0; i < rounds; i++) {
		struct collector collector;

		collector_start(&collector, 1);
		store_every_way(small, i);
		store_every_way(large, i * 999);
		wait_for_count(&collector.cycles, 1 + i % 2);
		collector_stop(&collector);
	}
	for (size_t i = 0; i < rounds; i++)
		EXPECT_TRUE(node_intact(kgc_load(&large->tail[i * 999]), i * 999));
}

TEST_HARNESS_MAIN
