// SPDX-License-Identifier: GPL-2.0
/*
 * Weak slots.
 */
#include "lib/soak.h"
#include "lib/stepper.h"
#include "lib/test.h"
#include "lib/watch.h"

FIXTURE(weak) {
	struct watch *watch;
	struct nodes *targets;
};

FIXTURE_VARIANT(weak) {
	bool old_holder;
	bool old_targets;
};

FIXTURE_VARIANT_ADD(weak, young_to_young) { false, false };
FIXTURE_VARIANT_ADD(weak, old_to_young) { true, false };
FIXTURE_VARIANT_ADD(weak, young_to_old) { false, true };
FIXTURE_VARIANT_ADD(weak, old_to_old) { true, true };

FIXTURE_SETUP(weak)
{
	make_heap(16 * MIB);
	self->watch = new_watch();
	if (variant->old_holder)
		promote_all();
	self->targets = watch_new_nodes(self->watch);
	if (variant->old_targets)
		promote_all();
	if (variant->old_targets && !variant->old_holder)
		self->watch = kgc_clone(self->watch);
	CHECK(!kgc_pin(self->watch) && !kgc_pin(self->targets));
}

FIXTURE_TEARDOWN(weak)
{
}

TEST_F(weak, follows_a_live_target)
{
	size_t moved = 0;

	for (size_t i = 0; i < WATCHED; i++)
		node_moved(kgc_load(&self->targets->at[i]));
	scrub_stack();
	ASSERT_EQ(0, variant->old_targets ? kgc_collect() : kgc_collect_minor());
	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = kgc_load_weak(&self->watch->at[i]);

		ASSERT_EQ(kgc_load(&self->targets->at[i]), node);
		moved += node_moved(node);
	}
	EXPECT_GE(moved, WATCHED - STRAYS);
	collect_full(1);
	EXPECT_EQ(WATCHED, count_watched(self->watch));
}

TEST_F(weak, full_cycle_clears)
{
	drop_nodes(self->targets);
	collect_full(1);
	EXPECT_LE(count_watched(self->watch), STRAYS);
}

TEST_F(weak, minor_cycle_clears_only_young_targets)
{
	drop_nodes(self->targets);
	collect_minor(1);
	make_garbage(MIB / 4);
	EXPECT_GE(count_watched(self->watch), variant->old_targets ? WATCHED : 0);
	EXPECT_LE(count_watched(self->watch), variant->old_targets ? WATCHED : STRAYS);
}

static size_t count_null(struct watch *watch)
{
	size_t count = 0;

	for (size_t i = 0; i < WATCHED; i++)
		count += kgc_weak_is_null(&watch->at[i]);
	return count;
}

TEST_F(weak, a_test_for_null_saves_nothing_in_any_phase)
{
	struct stepper stepper;

	ASSERT_EQ(0, count_null(self->watch));
	drop_nodes(self->targets);
	scrub_stack();
	stepper_start(&stepper, false);
	do
		count_null(self->watch);
	while (stepper_next(&stepper));
	stepper_finish(&stepper);
	EXPECT_GE(count_null(self->watch), WATCHED - STRAYS);
	EXPECT_EQ(WATCHED, count_null(self->watch) + count_watched(self->watch));
}

#define CELLS	512

/* Two weak slots lead to each node, and sometimes a strong one. */
struct cell {
	KGC_WEAK(struct node) weak;
	KGC_WEAK(struct node) twin;
	KGC_REF(struct node) strong;
	uint64_t id;
};

struct cells {
	uint64_t cleared[SOAK_THREADS];
	uint64_t rescued[SOAK_THREADS];
	struct cell at[];
};

KGC_DEFINE_FLEX_TYPE(cells_type, struct cells, at, at[0].weak, at[0].twin, at[0].strong);

static void refill(struct cell *cell, uint64_t id)
{
	struct node *node = new_node(id);

	kgc_store(&node->next, new_node(~id));
	kgc_store_weak(&cell->weak, node);
	kgc_store_weak(&cell->twin, node);
	cell->id = id;
}

/* A load saves its node from the cycle in progress, so some cells are visited seldom. */
static void load_and_rescue(struct soaker *soaker)
{
	struct cells *cells = soaker->shared;
	size_t pick = soak_pick(soaker, CELLS >> soak_pick(soaker, 9));
	struct cell *cell = &cells->at[soaker->index * CELLS + pick];
	struct node *node = kgc_load_weak(&cell->weak);
	struct node *strong = kgc_load(&cell->strong);

	CHECK(!strong || strong == node);
	CHECK(kgc_load_weak(&cell->twin) == node);
	if (!node) {
		cells->cleared[soaker->index] += cell->id != 0;
		refill(cell, soaker->steps + 1);
		return;
	}
	CHECK(node_intact(node, cell->id) && node_intact(kgc_load(&node->next), ~cell->id));
	kgc_store(&cell->strong, strong ? NULL : node);
	cells->rescued[soaker->index] += !strong;
}

TEST(load_gives_null_or_a_whole_object_in_every_phase)
{
	struct cells *cells;

	make_heap(soak_heap_bytes());
	cells = kgc_new_flex(&cells_type, SOAK_THREADS * CELLS);
	soak_in_full(load_and_rescue, cells);
	EXPECT_GT(cells->cleared[0], 0);
	EXPECT_GT(cells->rescued[0], 0);
}

TEST_HARNESS_MAIN
