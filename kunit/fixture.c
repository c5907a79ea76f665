// SPDX-License-Identifier: GPL-2.0
#include "fixture.h"

static void destroy_collector(void *gc)
{
	kgc_collector_stop(gc);
	kgc_collector_destroy(gc);
}

/* Only the end of the heap makes the driver return, so that is undone afterwards. */
static void dismiss_driver(struct kgc_collector *gc)
{
	kgc_collector_stop(gc);
	kgc_workers_join(&gc->workers);
	gc->heap.error = 0;
}

static void add_types(struct kunit *test, struct kgc_heap *heap)
{
	struct kgc_ioc_type refs = { .element_bytes = 8, .nr_runs = 1, .name = "refs" };
	struct kgc_ioc_type bytes = { .element_bytes = 1, .name = "bytes" };
	struct kgc_slot_run run = { 0, 1, KGC_SLOT_REF };

	KUNIT_ASSERT_EQ(test, kgc_types_add(&heap->types, &bytes, &run, NULL), 0);
	KUNIT_ASSERT_EQ(test, kgc_types_add(&heap->types, &refs, &run, NULL), 0);
	KUNIT_ASSERT_EQ(test, bytes.id, TEST_BYTES_TYPE);
	KUNIT_ASSERT_EQ(test, refs.id, TEST_REFS_TYPE);
}

struct kgc_heap *test_heap(struct kunit *test, size_t max_bytes)
{
	struct kgc_ioc_init init = { .max_bytes = max_bytes };
	struct kgc_collector *gc = kgc_collector_create(&init);
	struct kgc_heap *heap;
	u64 base;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, gc);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_collector, gc), 0);
	dismiss_driver(gc);
	heap = &gc->heap;
	base = kgc_layout_alignment(&heap->space.layout);
	KUNIT_ASSERT_EQ(test, kgc_heap_map(heap, KGC_MAPPING_HEAP, base), 0);
	add_types(test, heap);
	return heap;
}

int test_heap_init(struct kunit *test)
{
	test->priv = test_heap(test, KGC_MIN_HEAP_BYTES);
	return 0;
}

static struct kgc_region *publish(struct kunit *test, struct kgc_region *region, int gen)
{
	KUNIT_ASSERT_NOT_NULL(test, region);
	kgc_region_publish(region, gen);
	return region;
}

struct kgc_region *test_region(struct kunit *test, struct kgc_space *space, int gen)
{
	return publish(test, kgc_space_take(space, SIZE_MAX), gen);
}

struct kgc_region *test_large_region(struct kunit *test, struct kgc_space *space, size_t bytes,
				     int gen)
{
	return publish(test, kgc_space_take_large(space, bytes, SIZE_MAX), gen);
}

unsigned long test_put_header(struct kgc_region *region, unsigned long at, u32 type, size_t bytes)
{
	*kgc_region_word(region, at) = kgc_header(type, bytes - KGC_HEADER_BYTES, region->large);
	return at + bytes;
}

unsigned long test_put_object(struct kgc_region *region, unsigned long at, u32 type, size_t bytes)
{
	__set_bit(at / KGC_WORD_BYTES, region->valid);
	return test_put_header(region, at, type, bytes);
}
