// SPDX-License-Identifier: GPL-2.0
/*
 * Which disguised addresses hold an object, and which accidents do not. The words lie in
 * a registered range, so that no compiler has a say; loops_test has what compilers do.
 */
#include "lib/raw.h"
#include "lib/test.h"
#include "lib/watch.h"

#define RANGE_WORDS	8192
#define SMALL_BYTES	256
#define LARGE_BYTES	MIB

static uint64_t words[RANGE_WORDS];
static struct kgc_stack range;

static struct targets {
	KGC_REF(void) strong;
	KGC_WEAK(void) weak;
} *targets;

KGC_DEFINE_TYPE(targets_type, struct targets, strong, weak);

enum target { BYTES, LARGE, SLOTS, NODE };
enum fate { FREED, MOVED, STAYED };

/* @before is an object that was allocated some way before the @target. */
typedef void disguise_fn(uint64_t target, uint64_t before);

struct scene {
	enum target target;
	disguise_fn *disguise;
	bool reachable;
	uintptr_t hidden;
};

static void *new_target(enum target target)
{
	if (target == NODE)
		return new_node(0);
	if (target == SLOTS)
		return kgc_new_refs(SMALL_BYTES / 8);
	return kgc_new_bytes(target == LARGE ? LARGE_BYTES : SMALL_BYTES);
}

/* In a thread of its own, so that no stack is left with the address. */
static void *set_scene(void *arg)
{
	struct scene *scene = arg;
	void *before, *target;

	targets = kgc_new(&targets_type);
	CHECK(!kgc_pin(targets));
	make_garbage(MIB);
	before = new_node(1);
	make_garbage(2 * KIB);
	target = new_target(scene->target);
	make_garbage(2 * KIB);
	kgc_store(&targets->strong, scene->reachable ? target : NULL);
	kgc_store_weak(&targets->weak, target);
	scene->hidden = hide(target);
	CHECK(!kgc_stack_enter(&range));
	scene->disguise((uintptr_t)target, (uintptr_t)before);
	CHECK(!kgc_stack_leave(&range));
	return NULL;
}

static enum fate fate_of(enum target target, disguise_fn *disguise, bool reachable)
{
	struct scene scene = { target, disguise, reachable, 0 };
	void *found;

	make_heap(16 * MIB);
	CHECK(!kgc_stack_register(&range, words, sizeof(words)));
	join_thread(start_thread(set_scene, &scene));
	scrub_stack();
	collect_full(1);
	found = kgc_load_weak(&targets->weak);
	return !found ? FREED : hide(found) == scene.hidden ? STAYED : MOVED;
}

static void nothing(uint64_t target, uint64_t before)
{
}

static void biased(uint64_t target, uint64_t before)
{
	words[0] = target - 8 * 1901;
	words[1] = 1903;
}

static void biased_upwards_by_shorts(uint64_t target, uint64_t before)
{
	words[0] = -70000 + 5;
	words[1] = target + 2 * 70000;
}

static void biased_by_a_timestamp(uint64_t target, uint64_t before)
{
	words[0] = target - 4 * 1798000000000000000;
	words[1] = 1798000000000000003;
}

/* The helpers leave the heap's start about, and any small number may lie beside it. */
static void from_the_start_of_the_heap(uint64_t target, uint64_t before)
{
	words[0] = own_block()->base;
	words[1] = (target - words[0]) % FIRST_REGION_AT;
}

static void difference_from_a_global(uint64_t target, uint64_t before)
{
	words[0] = (uintptr_t)words + 16;
	words[1] = target - (uintptr_t)words;
}

static void one_element_before(uint64_t target, uint64_t before)
{
	words[0] = target - 8;
}

static void four_vectors_before(uint64_t target, uint64_t before)
{
	words[0] = target - 64;
}

static void from_another_object(uint64_t target, uint64_t before)
{
	words[0] = before;
	words[1] = (target - before) / 8 + 3;
}

static void from_another_object_to_the_end(uint64_t target, uint64_t before)
{
	words[0] = before;
	words[1] = (target - before + kgc_size((void *)target)) / 8;
}

static void with_a_buffer_between(uint64_t target, uint64_t before)
{
	memset(words, 'x', 2 * KIB);
	words[0] = target - 8 * 1901;
	words[KIB / 8] = 1903;
}

static void with_frames_between(uint64_t target, uint64_t before)
{
	for (size_t i = 0; i < 200; i++)
		words[i] = i % 2 ? -1 : ~0x123456789abcdef;
	words[0] = target - 8 * 1901;
	words[200] = 1903;
}

static void counting_down_by_triples(uint64_t target, uint64_t before)
{
	words[0] = target + 24 * 1903;
	words[1] = 1901;
}

/* Each frame has a pointer and a counter, as in a recursion. */
static void behind_a_deep_recursion(uint64_t target, uint64_t before)
{
	for (size_t i = 0; i < RANGE_WORDS - 2; i += 2) {
		words[i] = (uintptr_t)new_node(i);
		words[i + 1] = -i;
	}
	words[RANGE_WORDS - 2] = target - 8 * 19001;
	words[RANGE_WORDS - 1] = 19003;
}

FIXTURE(sum) {
};

FIXTURE_VARIANT(sum) {
	enum target target;
	disguise_fn *disguise;
	enum fate alone;
	enum fate if_reachable;
};

FIXTURE_VARIANT_ADD(sum, none) { BYTES, nothing, FREED, MOVED };
FIXTURE_VARIANT_ADD(sum, biased) { BYTES, biased, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, biased_large) { LARGE, biased, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, biased_slots) { SLOTS, biased, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, biased_node) { NODE, biased, FREED, MOVED };
FIXTURE_VARIANT_ADD(sum, negative_index) { BYTES, biased_upwards_by_shorts, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, huge_index) { BYTES, biased_by_a_timestamp, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, round_numbers) { BYTES, from_the_start_of_the_heap, FREED, MOVED };
FIXTURE_VARIANT_ADD(sum, difference) { BYTES, difference_from_a_global, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, just_before) { SLOTS, one_element_before, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, just_before_large) { LARGE, four_vectors_before, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, an_unrolled_step_before) { BYTES, four_vectors_before, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, from_a_start) { BYTES, from_another_object, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, from_a_start_into_large) { LARGE, from_another_object, FREED, STAYED };
FIXTURE_VARIANT_ADD(sum, from_a_start_to_a_bound) {
	LARGE, from_another_object_to_the_end, STAYED, STAYED
};

FIXTURE_VARIANT_ADD(sum, unusual_scale) { BYTES, counting_down_by_triples, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, past_a_buffer) { LARGE, with_a_buffer_between, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, apart) { BYTES, with_frames_between, STAYED, STAYED };
FIXTURE_VARIANT_ADD(sum, apart_into_slots) { SLOTS, with_frames_between, FREED, STAYED };
FIXTURE_VARIANT_ADD(sum, far_out) { BYTES, behind_a_deep_recursion, STAYED, STAYED };

FIXTURE_SETUP(sum)
{
}

FIXTURE_TEARDOWN(sum)
{
}

TEST_F(sum, as_the_only_pointer)
{
	EXPECT_EQ(variant->alone, fate_of(variant->target, variant->disguise, false));
}

TEST_F(sum, to_an_object_that_the_heap_holds)
{
	EXPECT_EQ(variant->if_reachable, fate_of(variant->target, variant->disguise, true));
}

static void biased_into_most_of_the_heap(uint64_t target, uint64_t before)
{
	biased((uintptr_t)kgc_new_bytes(10 * MIB), before);
}

TEST(an_accident_does_not_cost_an_allocation)
{
	fate_of(BYTES, biased_into_most_of_the_heap, false);
	ASSERT_GT(heap_stats().bytes_live, 10 * MIB);
	EXPECT_NE(NULL, kgc_new_bytes(10 * MIB));
}

static NOINLINE void *new_target_node(void)
{
	struct node *node = new_node(7);

	kgc_store_weak(&targets->weak, node);
	return node;
}

static NOINLINE bool survives(void)
{
	scrub_stack();
	collect_full(1);
	return kgc_load_weak(&targets->weak);
}

TEST(hold_lasts_to_the_end_of_the_scope)
{
	make_heap(16 * MIB);
	targets = kgc_new(&targets_type);
	CHECK(!kgc_pin(targets));
	{
		KGC_HOLD struct node *node = new_target_node();
		uintptr_t hidden = hide(node);

		ASSERT_TRUE(survives());
		EXPECT_TRUE(node_intact(reveal(hidden), 7));
	}
}

TEST_HARNESS_MAIN
