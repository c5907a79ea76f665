// SPDX-License-Identifier: GPL-2.0
/*
 * Giving memory back: when idle, on a trim and under a soft limit.
 *
 * The cases that wait for a heap to go idle all start before the harness does, and
 * run beside each other and the rest.
 */
#include <sys/wait.h>

#include "lib/cgroup.h"
#include "lib/test.h"
#include "lib/values.h"

#define HEAP_BYTES	(64 * MIB)
#define FILL_BYTES	scaled(12 * MIB, 4 * MIB)
#define PINS		40

/* Longer than two ticks of the idle timer. */
#define SILENCE_US	2200000

/* Ends a wait for something that is not going to happen. */
#define GIVE_UP_S	100

static size_t committed(void)
{
	return heap_stats().bytes_committed;
}

static size_t resident(void)
{
	return mapped_bytes("Rss:");
}

static void wait_until_within(size_t bytes)
{
	while (committed() > bytes)
		usleep(50000);
}

/* Natively the collector's threads have no names, so only their cycles show. */
static uint64_t activity(void)
{
	return is_native() ? cycles_done() : read_workers("status", "voluntary_ctxt_switches:");
}

/* Returns once the heap has been tidied, and its threads have not run for a while. */
static void wait_for_silence(void)
{
	uint64_t before;

	while (!heap_stats().full_cycles || heap_stats().bytes_committed > FILL_BYTES / 4 * 5)
		usleep(50000);
	usleep(300000);
	do {
		before = activity();
		usleep(SILENCE_US);
	} while (activity() != before);
}

static void idle_heap_is_compacted_and_returned_body(void)
{
	struct values *values = fill_heap(FILL_BYTES);
	size_t full = resident();

	thin_values(values, 10);
	wait_until_within(tight_size(values));
	while (resident() > full - FILL_BYTES / 2)
		usleep(50000);
	check_values(values);
}

static void tidy_heap_sleeps_until_a_store_body(void)
{
	struct values *values = fill_heap(FILL_BYTES);

	wait_for_silence();
	CHECK(committed() >= FILL_BYTES);
	thin_values(values, 10);
	wait_until_within(tight_size(values));
	check_values(values);
}

static NOINLINE uintptr_t pin_buffer(void)
{
	void *buffer = kgc_new_bytes(FILL_BYTES);

	CHECK(buffer && !kgc_pin(buffer));
	return hide(buffer);
}

static NOINLINE void unpin_buffer(uintptr_t buffer)
{
	CHECK(!kgc_unpin(reveal(buffer)));
}

static void tidy_heap_sleeps_until_an_unpin_body(void)
{
	uintptr_t buffer = pin_buffer();

	wait_for_silence();
	CHECK(committed() >= FILL_BYTES);
	unpin_buffer(buffer);
	scrub_stack();
	wait_until_within(MIB);
}

static void idle_pins_cost_only_their_pages_body(void)
{
	struct values *values = fill_heap(FILL_BYTES);
	size_t stride = values->count / PINS;
	uintptr_t places[PINS];

	for (size_t i = 0; i < values->count; i++) {
		char *value = kgc_load(&values->at[i]);

		if (i % stride || i / stride >= PINS) {
			kgc_store(&values->at[i], NULL);
		} else {
			CHECK(!kgc_pin(value));
			places[i / stride] = hide(value);
		}
	}
	wait_until_within(tight_size(values) + PINS * 2 * getpagesize());
	for (size_t i = 0; i < PINS; i++)
		CHECK(hide(kgc_load(&values->at[i * stride])) == places[i]);
	check_values(values);
}

/* It lasts for several ticks, with pauses that are shorter than one. */
static void steady_load_keeps_its_memory_body(void)
{
	struct kgc_stats warm, after;

	CHECK(!kgc_set_soft_limit(scaled(8 * MIB, 3 * MIB)));
	while (cycles_done() < 2)
		make_garbage(256 * KIB);
	warm = heap_stats();
	for (int i = 0; i < 50; i++) {
		make_garbage(scaled(512 * KIB, 192 * KIB));
		usleep(100000);
	}
	after = heap_stats();
	CHECK(after.bytes_returned - warm.bytes_returned <
	      (after.bytes_allocated - warm.bytes_allocated) / 4);
}

struct idle_case {
	void (*run)(void);
	int verdict[2];		/* a pipe for its struct child */
	struct idle_case *next;
};

static struct idle_case *idle_cases;

static int run_idle_case(void *arg)
{
	struct idle_case *idle_case = arg;

	alarm(GIVE_UP_S);
	make_idling_heap(HEAP_BYTES);
	idle_case->run();
	return 0;
}

static void start_idle_case(struct idle_case *idle_case)
{
	struct child child;

	CHECK(!pipe(idle_case->verdict));
	if (fork())
		return;
	run_child(&child, run_idle_case, idle_case);
	_exit(write(idle_case->verdict[1], &child, sizeof(child)) != sizeof(child));
}

static bool idle_case_passed(struct idle_case *idle_case)
{
	FILE *verdict = fdopen(idle_case->verdict[0], "r");
	struct child child;

	return fread(&child, sizeof(child), 1, verdict) == 1 && child_succeeded(&child);
}

TEST(trim_compacts_and_returns)
{
	struct values *values;
	size_t full;

	make_idling_heap(HEAP_BYTES);
	values = fill_heap(FILL_BYTES);
	full = resident();
	thin_values(values, 10);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LE(committed(), tight_size(values));
	EXPECT_GE(heap_stats().bytes_returned, FILL_BYTES / 2);
	EXPECT_LE(resident(), full - FILL_BYTES / 2);
	EXPECT_LE(heap_stats().bytes_metadata, committed() / 4);
}

/* Returns the most that was committed while it made @bytes of garbage. */
static size_t peak_over(size_t bytes)
{
	size_t peak = 0;

	for (size_t done = 0; done < bytes; done += 16 * KIB) {
		CHECK(kgc_new_bytes(16 * KIB));
		if (committed() > peak)
			peak = committed();
	}
	return peak;
}

TEST(soft_limit_starts_cycles_sooner)
{
	struct kgc_config config = { .max_bytes = HEAP_BYTES, .soft_limit = 3 * MIB };

	ASSERT_EQ(0, kgc_init(&config));
	/* Stopping at each cycle's worth leaves the collector's speed out of it. */
	peak_over(2 * MIB + 512 * KIB);
	while (!heap_stats().minor_cycles)
		usleep(1000);
	EXPECT_LE(committed(), 4 * MIB);
}

TEST(lowering_the_soft_limit_shrinks_the_heap)
{
	struct values *values;

	make_idling_heap(HEAP_BYTES);
	values = fill_heap(FILL_BYTES);
	collect_full(1);
	thin_values(values, 10);
	ASSERT_EQ(0, kgc_set_soft_limit(FILL_BYTES / 2));
	EXPECT_EQ(FILL_BYTES / 2, heap_stats().soft_limit);
	/* Cycles keep the heap from counting as idle, and minor ones free nothing old. */
	while (committed() > FILL_BYTES / 2)
		collect_minor(1);
	check_values(values);
}

TEST(soft_limit_refuses_nothing_and_changes_in_any_phase)
{
	struct collector collector;
	struct values *values;
	uint64_t state = 1;

	make_idling_heap(HEAP_BYTES);
	ASSERT_EQ(0, kgc_set_soft_limit(1));
	values = fill_heap(2 * MIB);
	collector_start(&collector, 1);
	while (read_count(&collector.cycles) < (int)scaled(12, 4)) {
		ASSERT_EQ(0, kgc_set_soft_limit(next_random(&state) % 4 * MIB));
		renew_value(values, next_random(&state) % values->count, KIB);
	}
	collector_stop(&collector);
	EXPECT_GE(check_values(values), 2 * MIB - 16 * KIB);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0, c;

	CHECK(maps);
	while ((c = getc(maps)) != EOF)
		count += c == '\n';
	fclose(maps);
	return count;
}

TEST(pages_show_once_in_rss_and_add_no_mappings)
{
	struct values *values;
	size_t empty, held;
	int mappings;

	SKIP_IF_NATIVE("memory of its own");
	make_idling_heap(HEAP_BYTES);
	mappings = count_mappings();
	empty = resident();
	values = fill_heap(FILL_BYTES);
	/* This count, and not the page tables, is what the OOM killer goes by. */
	EXPECT_GE(read_number("/proc/self/status", "VmRSS:") * KIB, FILL_BYTES);
	ASSERT_EQ(0, kgc_trim());
	held = committed();
	EXPECT_GE(resident() - empty, held / 16 * 15);
	EXPECT_LE(resident() - empty, held + MIB);
	EXPECT_EQ(mappings, count_mappings());

	for (size_t i = 0; i < values->count; i += 100)
		ASSERT_EQ(0, kgc_pin(kgc_load(&values->at[i])));
	thin_values(values, 10);
	ASSERT_EQ(0, kgc_trim());
	EXPECT_LE(committed(), held / 3);
	EXPECT_EQ(mappings, count_mappings());
}

FIXTURE(idle) {
};

FIXTURE_SETUP(idle)
{
}

FIXTURE_TEARDOWN(idle)
{
}

#define IDLE_TEST(name) \
	static struct idle_case name##_case = { .run = (name##_body) }; \
	static __attribute__((constructor)) void add_##name(void) \
	{ \
		name##_case.next = idle_cases; \
		idle_cases = &name##_case; \
	} \
	TEST_F_TIMEOUT(idle, name, 2 * GIVE_UP_S) \
	{ \
		EXPECT_TRUE(idle_case_passed(&name##_case)); \
	}

IDLE_TEST(idle_heap_is_compacted_and_returned)
IDLE_TEST(tidy_heap_sleeps_until_a_store)
IDLE_TEST(tidy_heap_sleeps_until_an_unpin)
IDLE_TEST(idle_pins_cost_only_their_pages)
IDLE_TEST(steady_load_keeps_its_memory)

int main(int argc, char **argv)
{
	int status;

	for (struct idle_case *idle_case = idle_cases; idle_case; idle_case = idle_case->next)
		start_idle_case(idle_case);
	status = test_harness_run(argc, argv);
	while (wait(NULL) > 0)
		;
	return status;
}
