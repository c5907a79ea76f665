// SPDX-License-Identifier: GPL-2.0
/*
 * The huge pages that a busy heap grows by, and their splitting when a part has to go back.
 */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include "lib/cgroup.h"
#include "lib/test.h"
#include "lib/values.h"

#define MAX_BYTES	(64 * MIB)
#define FILL_BYTES	(32 * MIB)

/* One value of 1 KiB in this many is pinned, which leaves one in every huge page. */
#define PIN_EVERY	1024
#define PINS		(FILL_BYTES / KIB / PIN_EVERY)

/* Pages that are held by accident, and the array. Less than a single huge page for each pin. */
#define TRIMMED_BYTES	(4 * MIB)

/* On the stack, each of these would be a base for sums that keep other values. */
static uint64_t *pinned[PINS];

FIXTURE(busy) {
	struct values *values;
};

/* Only the pinned values are left, and no cycle has seen that yet. */
static struct values *make_busy_heap(void)
{
	struct values *values;

	make_heap(MAX_BYTES);
	values = fill_heap(FILL_BYTES);
	CHECK(!kgc_pin(values));
	for (size_t i = 0; i < values->count; i++) {
		if (i % PIN_EVERY) {
			kgc_store(&values->at[i], NULL);
			continue;
		}
		/* The second word of a value is free for the tests. */
		pinned[i / PIN_EVERY] = (uint64_t *)kgc_load(&values->at[i]) + 1;
		CHECK(!kgc_pin(kgc_load(&values->at[i])));
	}
	return values;
}

FIXTURE_SETUP(busy)
{
	self->values = make_busy_heap();
}

FIXTURE_TEARDOWN(busy)
{
}

TEST_F(busy, lies_in_huge_pages_again_after_a_trim)
{
	SKIP_IF_NATIVE("say in whether the host gives huge pages");
	if (!is_guest())
		SKIP(return, "only a guest is sure to have free huge pages");
	EXPECT_GE(mapped_bytes("FilePmdMapped:"), FILL_BYTES / 2);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_EQ(0, mapped_bytes("FilePmdMapped:"));
	EXPECT_GT(check_values(fill_heap(FILL_BYTES)), FILL_BYTES / 2);
	EXPECT_GE(mapped_bytes("FilePmdMapped:"), FILL_BYTES / 2);
}

TEST_F(busy, shrinks_to_the_pages_of_its_pins)
{
	size_t before = mapped_bytes("Rss:");

	ASSERT_EQ(0, kgc_trim());
	EXPECT_LE(heap_stats().bytes_committed, TRIMMED_BYTES);
	EXPECT_LE(mapped_bytes("Rss:"), before - FILL_BYTES / 2);
	EXPECT_GT(check_values(self->values), 0);
}

TEST_F(busy, makes_way_for_a_large_object)
{
	ASSERT_NE(NULL, kgc_new_bytes(MAX_BYTES / 4 * 3));
	EXPECT_LE(heap_stats().bytes_committed, MAX_BYTES);
	EXPECT_GT(check_values(self->values), 0);
}

static void leave_pins_in_pipes(void)
{
	int ends[2];

	for (size_t i = 0; i < PINS; i++)
		CHECK(!pipe(ends) && vmsplice(ends[1], &(struct iovec){ pinned[i], 1 }, 1, 0) == 1);
}

/* Pipes hold every huge page, so their free parts have to come on top of the limit. */
TEST_F(busy, refuses_no_large_object_for_pages_that_io_has)
{
	leave_pins_in_pipes();
	EXPECT_NE(NULL, kgc_new_bytes(41 * MIB));
}

TEST(a_process_that_refuses_them_shrinks_in_spite_of_io)
{
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	make_busy_heap();
	leave_pins_in_pipes();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LE(heap_stats().bytes_committed, TRIMMED_BYTES);
}

struct writer {
	uint64_t passes;
	int started;
	int stop;
};

static void *count_in_each(void *arg)
{
	struct writer *writer = arg;

	for (raise_count(&writer->started); !read_count(&writer->stop); writer->passes++)
		for (size_t i = 0; i < PINS; i++)
			__atomic_fetch_add(pinned[i], 1, __ATOMIC_RELAXED);
	return NULL;
}

TEST_F(busy, loses_no_write_while_it_is_split)
{
	struct writer writer = {};
	pthread_t thread = start_thread(count_in_each, &writer);

	wait_for_count(&writer.started, 1);
	ASSERT_EQ(0, kgc_trim());
	raise_count(&writer.stop);
	join_thread(thread);
	for (size_t i = 0; i < PINS; i++)
		EXPECT_EQ(writer.passes, *pinned[i]);
}

/* A pipe holds the page itself, as direct I/O does, so it must stay the object's. */
TEST_F(busy, keeps_a_page_for_as_long_as_io_has_it)
{
	uint64_t *word = pinned[PINS / 2], seen = 0;
	struct iovec vector = { word, sizeof(*word) };
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(sizeof(*word), vmsplice(ends[1], &vector, 1, 0));
	ASSERT_EQ(0, kgc_trim());
	*word = 42;
	ASSERT_EQ(sizeof(seen), read(ends[0], &seen, sizeof(seen)));
	EXPECT_EQ(42, seen);

	ASSERT_EQ(0, kgc_trim());
	EXPECT_LE(heap_stats().bytes_committed, TRIMMED_BYTES);
	EXPECT_EQ(42, *word);
}

TEST_HARNESS_MAIN
