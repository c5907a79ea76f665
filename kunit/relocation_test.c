// SPDX-License-Identifier: GPL-2.0
/*
 * Evacuating one sparse region: copies, objects that are forwarded to themselves,
 * and copies that fail.
 */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>

#include "fixture.h"
#include "heap/cards.h"
#include "relocate/copy.h"
#include "relocate/evacuate.h"
#include "relocate/heal.h"
#include "relocate/select.h"

#define OBJECTS		8
#define SPACING		SZ_4K
#define BYTES		32
#define HASH		(0x1234ULL << KGC_HEADER_HASH_SHIFT)

struct scene {
	struct kgc_heap *heap;
	struct kgc_region *region;
	u64 old_colours;
	size_t bytes;	/* of each object */
	struct kgc_collector *gc;
};

static u64 header_of_objects(const struct scene *scene)
{
	return kgc_header(TEST_REFS_TYPE, scene->bytes - KGC_HEADER_BYTES, false) | HASH;
}

static kgc_ref_t old_ref(const struct scene *scene, int i)
{
	return kgc_ref_to(&scene->heap->space.layout, scene->region->offset + i * SPACING,
			  scene->old_colours);
}

/* Each object points at itself. The region is chosen, and the colours have changed. */
static struct scene *choose_region_of(struct kunit *test, enum kgc_compaction compaction,
				      size_t bytes)
{
	struct scene *scene = kunit_kzalloc(test, sizeof(*scene), GFP_KERNEL);
	struct kgc_heap *heap = test->priv;
	const struct kgc_selection_plan plan = { .tenure = 1, .compaction = compaction };
	struct kgc_survival survival = {};

	KUNIT_ASSERT_NOT_NULL(test, scene);
	scene->heap = heap;
	scene->bytes = bytes;
	scene->gc = collector_of(heap);
	scene->region = test_region(test, &heap->space, KGC_YOUNG);
	scene->old_colours = heap->phase.colours;
	for (int i = 0; i < OBJECTS; i++) {
		u64 *words = kgc_region_word(scene->region, i * SPACING);

		words[0] = header_of_objects(scene);
		words[1] = kgc_ref_bits(old_ref(scene, i));
		__set_bit(i * SPACING / KGC_WORD_BYTES, scene->region->marks);
	}
	atomic_long_set(&scene->region->marked_bytes, OBJECTS * bytes);
	KUNIT_ASSERT_EQ(test, kgc_select(&scene->gc->relocation, &plan, &survival), 0);
	KUNIT_ASSERT_TRUE(test, scene->region->chosen);
	heap->phase.colours ^= kgc_colours(&heap->space.layout, KGC_YOUNG);
	return scene;
}

static struct scene *choose_region(struct kunit *test, enum kgc_compaction compaction)
{
	return choose_region_of(test, compaction, BYTES);
}

static int heal(struct scene *scene, kgc_ref_t ref, unsigned long *object)
{
	return kgc_heal(&scene->gc->relocation, ref, scene->heap->phase.colours, object);
}

static unsigned long follow(struct kunit *test, struct scene *scene, int i)
{
	unsigned long object;
	int err = heal(scene, old_ref(scene, i), &object);

	KUNIT_ASSERT_EQ(test, err, 0);
	return object;
}

/* Every object must be valid and intact where it now is. Returns a bit for each that stayed. */
static unsigned long relocate(struct kunit *test, struct scene *scene)
{
	unsigned long stayed = 0;

	kgc_evacuate(&scene->gc->relocation, &scene->gc->roots);
	for (int i = 0; i < OBJECTS; i++) {
		unsigned long object = follow(test, scene, i);
		struct kgc_region *region = kgc_space_holder(&scene->heap->space, object);
		unsigned long at = object - region->offset;

		KUNIT_EXPECT_EQ(test, kgc_region_find(region, at), at);
		KUNIT_EXPECT_EQ(test, kgc_region_word(region, at)[0], header_of_objects(scene));
		KUNIT_EXPECT_EQ(test, kgc_region_word(region, at)[1],
				kgc_ref_bits(old_ref(scene, i)));
		if (object == scene->region->offset + i * SPACING)
			stayed |= BIT(i);
	}
	return stayed;
}

static void an_emptied_region_is_freed_and_its_table_lives_on(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
	KUNIT_EXPECT_EQ(test, scene->region->state, KGC_REGION_FREE);
	KUNIT_EXPECT_EQ(test, scene->heap->stats.total.bytes_copied, OBJECTS * BYTES);
}

static void a_pinned_object_stays_while_its_neighbours_leave(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);
	struct kgc_region *region = scene->region;
	struct kgc_pins *pins = &kgc_members_first(&scene->gc->members)->pins;
	kgc_addr_t inside = kgc_object_address(&scene->heap->space.layout,
					       region->offset + 3 * SPACING + 8);

	KUNIT_ASSERT_EQ(test, kgc_pins_add(pins, inside, false), 0);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(3));
	KUNIT_EXPECT_EQ(test, bitmap_weight(region->valid, region->nr_starts), 1);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&region->live_bytes), BYTES);
	KUNIT_EXPECT_EQ(test, scene->heap->stats.total.objects_self_forwarded, 1);
	KUNIT_EXPECT_EQ(test, scene->heap->stats.total.copy_failures, 0);
}

static void a_load_before_copying_begins_costs_one_header_bit(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	KUNIT_EXPECT_EQ(test, follow(test, scene, 0), scene->region->offset);
	KUNIT_EXPECT_EQ(test, *kgc_region_word(scene->region, 0),
			header_of_objects(scene) | KGC_HEADER_SELF_FORWARDED);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(0));
}

static void holes_around_an_early_load_are_offered_the_second_time(struct kunit *test)
{
	for (int twice = 0; twice < 2; twice++) {
		struct scene *scene;

		test->priv = test_heap(test, KGC_MIN_HEAP_BYTES);
		scene = choose_region(test, KGC_COMPACT_SPARSE);
		scene->region->ripe = true;
		scene->region->stayed = twice;
		follow(test, scene, 0);
		KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(0));
		KUNIT_EXPECT_EQ(test, kgc_holes_exist(&scene->gc->holes), twice);
	}
}

static void leave_only(struct kunit *test, struct kgc_space *space, size_t bytes)
{
	test_large_region(test, space, space->max_bytes - kgc_space_used(space) - bytes, KGC_OLD);
}

static void without_memory_every_object_stays(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	leave_only(test, &scene->heap->space, 0);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(OBJECTS) - 1);
	KUNIT_EXPECT_EQ(test, scene->heap->stats.total.copy_failures, OBJECTS);
	KUNIT_EXPECT_EQ(test, atomic_long_read(&scene->region->live_bytes), OBJECTS * BYTES);
}

static void copy_one(struct scene *scene, int i)
{
	kgc_copy_range(&scene->gc->relocation.copiers[KGC_DRIVER], scene->region, i * SPACING,
		       (i + 1) * SPACING);
}

static void after_three_refusals_only_the_pool_is_tried(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);
	struct kgc_space *space = &scene->heap->space;
	unsigned long next = (scene->region->offset >> space->layout.region_shift) + 1;
	unsigned long others = (space->layout.heap_bytes >> space->layout.region_shift) - next;

	/* With no addresses left, a commit fails as it does with no memory. */
	bitmap_set(space->present, next, others);
	for (int i = 0; i < 3; i++)
		copy_one(scene, i);
	bitmap_clear(space->present, next, others);
	copy_one(scene, 3);
	KUNIT_ASSERT_TRUE(test, kgc_space_grow(space, SIZE_MAX));
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(4) - 1);
}

static void leave_only_the_reserve(struct kunit *test, struct kgc_space *space)
{
	leave_only(test, space, space->max_bytes - kgc_space_mutator_limit(space));
}

static void a_load_copies_only_the_neighbours_of_its_object(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	scene->gc->relocation.copying = true;
	KUNIT_EXPECT_NE(test, follow(test, scene, 0), scene->region->offset);
	KUNIT_EXPECT_LT(test, scene->heap->stats.total.objects_copied, OBJECTS);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
}

static void but_empties_the_region_if_it_needs_the_reserve(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	leave_only_the_reserve(test, &scene->heap->space);
	scene->gc->relocation.copying = true;
	follow(test, scene, 0);
	KUNIT_EXPECT_EQ(test, scene->region->state, KGC_REGION_FREE);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
}

static void and_does_not_wait_for_a_worker_that_has_its_block(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);
	struct kgc_relocation *relocation = &scene->gc->relocation;

	leave_only_the_reserve(test, &scene->heap->space);
	relocation->copying = true;
	scene->region->cursor = KGC_BLOCK_BYTES;
	KUNIT_EXPECT_NE(test, follow(test, scene, 0), scene->region->offset);
	KUNIT_EXPECT_TRUE(test, scene->region->chosen);

	kgc_copy_range(&relocation->copiers[KGC_DRIVER], scene->region, 0, KGC_BLOCK_BYTES);
	kgc_relocation_put_region(relocation, scene->region);
	KUNIT_EXPECT_EQ(test, scene->region->state, KGC_REGION_FREE);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
}

static void but_leaves_a_region_that_must_stay_to_the_workers(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_TIGHTLY);

	leave_only_the_reserve(test, &scene->heap->space);
	follow(test, scene, 0);
	scene->gc->relocation.copying = true;
	follow(test, scene, 1);
	KUNIT_EXPECT_EQ(test, scene->region->cursor, 0);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(0));
}

struct load {
	struct scene *scene;
	struct task_struct *task;
	struct completion done;
	unsigned long object;
	int err;
};

static int run_load(void *arg)
{
	struct load *load = arg;

	allow_signal(SIGKILL);
	load->err = heal(load->scene, old_ref(load->scene, 0), &load->object);
	kthread_complete_and_exit(&load->done, 0);
}

/* The case plays a load that has its turn at the reserve, and this one queues behind it. */
static void queue_load(struct kunit *test, struct load *load)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	leave_only_the_reserve(test, &scene->heap->space);
	scene->gc->relocation.copying = true;
	load->scene = scene;
	init_completion(&load->done);
	load->task = kthread_create(run_load, load, "kgc-load");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, load->task);
	get_task_struct(load->task);
	mutex_lock(&scene->gc->relocation.reserve_lock);
	wake_up_process(load->task);
	while (READ_ONCE(load->task->__state) != TASK_KILLABLE && !completion_done(&load->done))
		msleep(20);
	KUNIT_EXPECT_FALSE(test, completion_done(&load->done));
}

static int end_turn(struct load *load)
{
	mutex_unlock(&load->scene->gc->relocation.reserve_lock);
	wait_for_completion(&load->done);
	put_task_struct(load->task);
	return load->err;
}

static void a_load_that_waits_its_turn_lets_workers_free_its_region(struct kunit *test)
{
	struct kgc_relocation *relocation;
	struct load load;

	queue_load(test, &load);
	relocation = &load.scene->gc->relocation;
	while (kgc_evacuate_block(&relocation->copiers[KGC_DRIVER], NULL))
		cond_resched();
	KUNIT_EXPECT_EQ(test, load.scene->region->state, KGC_REGION_FREE);
	KUNIT_EXPECT_EQ(test, end_turn(&load), 0);
	KUNIT_EXPECT_EQ(test, load.object, follow(test, load.scene, 0));
	KUNIT_EXPECT_EQ(test, relocate(test, load.scene), 0);
}

static void and_copies_nothing_if_its_object_has_moved_by_then(struct kunit *test)
{
	struct load load;

	queue_load(test, &load);
	kgc_evacuate_block(&load.scene->gc->relocation.copiers[KGC_DRIVER], NULL);
	KUNIT_EXPECT_EQ(test, end_turn(&load), 0);
	KUNIT_EXPECT_EQ(test, load.scene->region->cursor, KGC_BLOCK_BYTES);
	KUNIT_EXPECT_EQ(test, relocate(test, load.scene), 0);
}

static void and_can_be_killed(struct kunit *test)
{
	struct load load;

	queue_load(test, &load);
	send_sig(SIGKILL, load.task, 1);
	while (!completion_done(&load.done))
		msleep(20);
	KUNIT_EXPECT_EQ(test, end_turn(&load), -EINTR);
	KUNIT_EXPECT_EQ(test, relocate(test, load.scene), 0);
}

/* Has an early load keep one object in place. Returns as relocate(). */
static unsigned long relocate_kept_in_full_heap(struct kunit *test, enum kgc_compaction compaction)
{
	struct scene *scene = choose_region(test, compaction);

	leave_only_the_reserve(test, &scene->heap->space);
	follow(test, scene, 0);
	return relocate(test, scene);
}

static void a_region_that_must_stay_leaves_the_reserve_alone(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, relocate_kept_in_full_heap(test, KGC_COMPACT_SPARSE),
			BIT(OBJECTS) - 1);
}

static void and_the_last_memory_of_its_cgroup(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	kgc_pool_set_bounds(&scene->gc->pool, 0, 0, kgc_space_used(&scene->heap->space));
	follow(test, scene, 0);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(OBJECTS) - 1);
}

static void unless_a_trim_will_free_its_pages(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, relocate_kept_in_full_heap(test, KGC_COMPACT_TIGHTLY), BIT(0));
}

/* The objects fill their pages, so copying them gains nothing unless it empties the region. */
static unsigned long relocate_without_gain(struct kunit *test, unsigned int free_regions)
{
	struct scene *scene = choose_region_of(test, KGC_COMPACT_TIGHTLY, SPACING);

	leave_only(test, &scene->heap->space, free_regions * scene->region->bytes);
	follow(test, scene, 0);
	return relocate(test, scene);
}

static void copies_that_gain_nothing_leave_the_last_region_alone(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, relocate_without_gain(test, 1), BIT(OBJECTS) - 1);
	test->priv = test_heap(test, KGC_MIN_HEAP_BYTES);
	KUNIT_EXPECT_EQ(test, relocate_without_gain(test, 2), BIT(0));
}

static void a_tight_cycle_makes_do_with_the_last_page(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_TIGHTLY);
	struct kgc_space *space = &scene->heap->space;

	leave_only(test, space, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
	KUNIT_EXPECT_EQ(test, kgc_space_used(space), kgc_space_compactable_limit(space));
}

static void but_not_for_objects_that_fill_their_pages(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct scene *scene;

	leave_only(test, &heap->space, heap->space.layout.region_bytes + PAGE_SIZE);
	scene = choose_region_of(test, KGC_COMPACT_TIGHTLY, SPACING);
	KUNIT_EXPECT_EQ(test, relocate(test, scene), BIT(OBJECTS) - 1);
}

static void a_trim_takes_single_pages_only_if_the_reserve_has_no_others(struct kunit *test)
{
	struct kgc_heap *heap = test->priv;
	struct kgc_region *region = test_region(test, &heap->space, KGC_OLD);
	struct kgc_region *sparse = test_region(test, &heap->space, KGC_OLD);
	unsigned long at = 0;

	while (at < region->bytes - PAGE_SIZE)
		at = test_put_object(region, at, TEST_BYTES_TYPE, PAGE_SIZE);
	atomic_long_set(&region->live_bytes, at);
	atomic_long_set(&sparse->live_bytes, test_put_object(sparse, 0, TEST_BYTES_TYPE, BYTES));
	leave_only(test, &heap->space, region->bytes / 2);
	kgc_trim_regions(&collector_of(heap)->relocation);
	KUNIT_EXPECT_EQ(test, region->committed, region->bytes);
	leave_only(test, &heap->space, 0);
	kgc_trim_regions(&collector_of(heap)->relocation);
	KUNIT_EXPECT_EQ(test, region->committed, at);
}

/* Leaves a cycle's copies in the last region, and holes in a region that it has not chosen. */
static struct kgc_holes *lend_the_last_region(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);
	struct kgc_space *space = &scene->heap->space;
	struct kgc_region *region = test_region(test, space, KGC_OLD);

	for (unsigned long at = 0; at < region->bytes; at += PAGE_SIZE)
		test_put_object(region, at, TEST_BYTES_TYPE, BYTES);
	kgc_holes_add(&scene->gc->holes, region);
	leave_only(test, space, region->bytes);
	copy_one(scene, 1);
	follow(test, scene, 0);
	relocate(test, scene);
	return &scene->gc->holes;
}

static void holes_are_a_last_resort_while_the_last_region_is_lent(struct kunit *test)
{
	struct kgc_holes *holes = lend_the_last_region(test);

	KUNIT_EXPECT_FALSE(test, kgc_holes_reopen(holes, BYTES, KGC_USE_ROOMY, SIZE_MAX));
	KUNIT_EXPECT_FALSE(test, kgc_holes_reopen(holes, BYTES, KGC_USE_SPARSE, SIZE_MAX));
	KUNIT_EXPECT_TRUE(test, kgc_holes_reopen(holes, BYTES, KGC_USE_ANY, SIZE_MAX));
}

static void until_a_trim_has_done_what_it_can(struct kunit *test)
{
	struct kgc_holes *holes = lend_the_last_region(test);
	struct kgc_heap *heap = test->priv;

	kgc_trim_regions(&collector_of(heap)->relocation);
	leave_only(test, &heap->space, 0);
	KUNIT_EXPECT_TRUE(test, kgc_holes_reopen(holes, BYTES, KGC_USE_ROOMY, SIZE_MAX));
}

static void a_promoted_young_slot_lands_on_a_dirty_card(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_TIGHTLY);
	struct kgc_heap *heap = scene->heap;
	unsigned long slot;

	KUNIT_EXPECT_EQ(test, relocate(test, scene), 0);
	slot = follow(test, scene, 0) + KGC_HEADER_BYTES;
	KUNIT_EXPECT_EQ(test, kgc_space_holder(&heap->space, slot)->state, KGC_OLD);
	KUNIT_EXPECT_TRUE(test, *kgc_card(&heap->space, heap->phase.card_table, slot));
}

static void a_reference_between_objects_is_refused(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);
	kgc_ref_t inside = kgc_ref_in(kgc_ref_bits(old_ref(scene, 1)) + KGC_WORD_BYTES);
	unsigned long object;

	KUNIT_EXPECT_EQ(test, heal(scene, inside, &object), -EINVAL);
}

static void a_header_that_grows_after_marking_fails_the_heap(struct kunit *test)
{
	struct scene *scene = choose_region(test, KGC_COMPACT_SPARSE);

	test_put_header(scene->region, SPACING, TEST_BYTES_TYPE, scene->region->bytes);
	kgc_evacuate(&scene->gc->relocation, &scene->gc->roots);
	KUNIT_EXPECT_EQ(test, kgc_heap_error(scene->heap), -EUCLEAN);
	KUNIT_EXPECT_NOT_NULL(test, strstr(scene->heap->message, "header"));
}

static struct kunit_case relocation_cases[] = {
	KUNIT_CASE(an_emptied_region_is_freed_and_its_table_lives_on),
	KUNIT_CASE(a_pinned_object_stays_while_its_neighbours_leave),
	KUNIT_CASE(a_load_before_copying_begins_costs_one_header_bit),
	KUNIT_CASE(holes_around_an_early_load_are_offered_the_second_time),
	KUNIT_CASE(without_memory_every_object_stays),
	KUNIT_CASE(after_three_refusals_only_the_pool_is_tried),
	KUNIT_CASE(a_load_copies_only_the_neighbours_of_its_object),
	KUNIT_CASE(but_empties_the_region_if_it_needs_the_reserve),
	KUNIT_CASE(and_does_not_wait_for_a_worker_that_has_its_block),
	KUNIT_CASE(but_leaves_a_region_that_must_stay_to_the_workers),
	KUNIT_CASE(a_load_that_waits_its_turn_lets_workers_free_its_region),
	KUNIT_CASE(and_copies_nothing_if_its_object_has_moved_by_then),
	KUNIT_CASE(and_can_be_killed),
	KUNIT_CASE(a_region_that_must_stay_leaves_the_reserve_alone),
	KUNIT_CASE(and_the_last_memory_of_its_cgroup),
	KUNIT_CASE(unless_a_trim_will_free_its_pages),
	KUNIT_CASE(copies_that_gain_nothing_leave_the_last_region_alone),
	KUNIT_CASE(a_tight_cycle_makes_do_with_the_last_page),
	KUNIT_CASE(but_not_for_objects_that_fill_their_pages),
	KUNIT_CASE(a_trim_takes_single_pages_only_if_the_reserve_has_no_others),
	KUNIT_CASE(holes_are_a_last_resort_while_the_last_region_is_lent),
	KUNIT_CASE(until_a_trim_has_done_what_it_can),
	KUNIT_CASE(a_promoted_young_slot_lands_on_a_dirty_card),
	KUNIT_CASE(a_reference_between_objects_is_refused),
	KUNIT_CASE(a_header_that_grows_after_marking_fails_the_heap),
	{}
};

static struct kunit_suite relocation_suite = {
	.name = "kgc_relocation",
	.init = test_heap_init,
	.test_cases = relocation_cases,
};

kunit_test_suite(relocation_suite);
