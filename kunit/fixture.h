/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the suites share: a real heap with no process and no collector thread.
 * The case plays the driver. Whatever it makes here is freed when it ends.
 */
#ifndef KGC_KUNIT_FIXTURE_H
#define KGC_KUNIT_FIXTURE_H

#include <kunit/test.h>

#include "control/collector.h"

/* The types that every test heap has. */
enum {
	TEST_BYTES_TYPE = 1,
	TEST_REFS_TYPE,
};

struct kgc_heap *test_heap(struct kunit *test, size_t max_bytes);

static inline struct kgc_collector *collector_of(struct kgc_heap *heap)
{
	return container_of(heap, struct kgc_collector, heap);
}

/* A suite's init, which leaves the smallest heap in test->priv. */
int test_heap_init(struct kunit *test);

/* Takes a region and publishes it in generation @gen. */
struct kgc_region *test_region(struct kunit *test, struct kgc_space *space, int gen);
struct kgc_region *test_large_region(struct kunit *test, struct kgc_space *space, size_t bytes,
				     int gen);

/* Writes the header of an object that takes @bytes in all, and returns where it ends. */
unsigned long test_put_header(struct kgc_region *region, unsigned long at, u32 type, size_t bytes);
/* The same, and sets its valid bit. */
unsigned long test_put_object(struct kgc_region *region, unsigned long at, u32 type, size_t bytes);

#endif /* KGC_KUNIT_FIXTURE_H */
