// SPDX-License-Identifier: GPL-2.0
/*
 * Core dumps hold the committed heap, and not the reservation.
 */
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define LARGE_BYTES	(5 * MIB)
#define LARGE_FILL	0x6b

/* As much of 64-bit ELF as it takes to find memory. */
#define ELF_TABLE_AT	32
#define ELF_COUNT_AT	56
#define ELF_LOAD	1

struct program_header {
	uint32_t type, flags;
	uint64_t offset, address, physical, file_bytes, memory_bytes, alignment;
};

/* What the crashing child leaves for its parent. */
struct wreck {
	bool keep_heap_out;
	uint64_t base;
	uint64_t node;
	uint64_t large;
	uint64_t block;
};

static void *do_nothing(void *unused)
{
	return NULL;
}

/* On one CPU the join tends to return while the thread is still in mid-exit. */
static void leave_a_thread_exiting(void)
{
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	CHECK(!sched_setaffinity(0, sizeof(cpu), &cpu));
	join_thread(start_thread(do_nothing, NULL));
}

static int crash(void *arg)
{
	const struct rlimit limit = { 256 * MIB, 256 * MIB };
	struct wreck *wreck = arg;
	struct node *list;
	char *large;

	if (wreck->keep_heap_out) {
		FILE *filter = fopen("/proc/self/coredump_filter", "w");

		CHECK(filter && fputs("0x1e", filter) >= 0 && !fclose(filter));
	}
	make_heap(1024 * MIB);
	list = new_list(100, 0);
	large = kgc_new_bytes(LARGE_BYTES);
	large[LARGE_BYTES - 1] = LARGE_FILL;
	*wreck = (struct wreck){
		.base = own_block()->base,
		.node = (uintptr_t)list,
		.large = (uintptr_t)large,
		.block = (uintptr_t)own_block(),
	};
	CHECK(!prlimit(0, RLIMIT_CORE, &limit, NULL));
	leave_a_thread_exiting();
	raise(SIGQUIT);
	kgc_keep_alive(list);
	return 0;
}

/* Returns a descriptor of the core of a child that ran crash(). */
static int dump_core(struct wreck *wreck)
{
	char directory[] = "/tmp/core.XXXXXX";
	struct child child;
	int core;

	CHECK(mkdtemp(directory) && !chdir(directory));
	signal(SIGQUIT, SIG_DFL);
	run_child(&child, crash, wreck);
	CHECK(child.signal == SIGQUIT);
	core = open("core", O_RDONLY);
	CHECK(core >= 0 && !unlink("core") && !rmdir(directory));
	return core;
}

/* Returns whether the core has the memory at @address. */
static bool read_core(int core, uint64_t address, void *to, size_t bytes)
{
	struct program_header part;
	uint64_t table;
	uint16_t count;

	CHECK(pread(core, &table, sizeof(table), ELF_TABLE_AT) > 0);
	CHECK(pread(core, &count, sizeof(count), ELF_COUNT_AT) > 0);
	for (size_t i = 0; i < count; i++) {
		CHECK(pread(core, &part, sizeof(part), table + i * sizeof(part)) > 0);
		if (part.type == ELF_LOAD && address - part.address < part.file_bytes)
			return pread(core, to, bytes, part.offset + address - part.address) ==
			       (ssize_t)bytes;
	}
	return false;
}

TEST(core_holds_objects_and_not_the_reservation)
{
	struct wreck *wreck = map_shared(sizeof(struct wreck));
	struct kgc_thread_block block;
	struct stat status;
	uint64_t words[NODE_BYTES / 8];
	char byte;
	int core;

	SKIP_IF_NATIVE("say in what is dumped");
	core = dump_core(wreck);
	ASSERT_TRUE(read_core(core, wreck->node - KGC_HEADER_BYTES, words, sizeof(words)));
	EXPECT_TRUE(node_intact((struct node *)&words[1], 0));
	ASSERT_TRUE(read_core(core, wreck->large + LARGE_BYTES - 1, &byte, 1));
	EXPECT_EQ(LARGE_FILL, byte);
	ASSERT_TRUE(read_core(core, wreck->block, &block, sizeof(block)));
	EXPECT_EQ(wreck->base, block.base);
	EXPECT_FALSE(read_core(core, wreck->base + 32 * MIB, &byte, 1));
	ASSERT_EQ(0, fstat(core, &status));
	EXPECT_LT(status.st_size, 32 * MIB);
}

/* That thread closes the descriptors, since the dump takes a copy of their table. */
TEST(thread_that_exits_during_the_dump_does_not_end_the_heap)
{
	struct wreck *wreck = map_shared(sizeof(struct wreck));

	SKIP_IF_NATIVE("say in what is dumped");
	for (size_t round = 0; round < scaled(8, 1); round++) {
		int core = dump_core(wreck);
		char byte;

		ASSERT_TRUE(read_core(core, wreck->large + LARGE_BYTES - 1, &byte, 1));
		ASSERT_EQ(LARGE_FILL, byte);
		close(core);
	}
}

TEST(coredump_filter_can_keep_the_heap_out)
{
	struct wreck *wreck = map_shared(sizeof(struct wreck));
	char byte;
	int core;

	SKIP_IF_NATIVE("say in what is dumped");
	wreck->keep_heap_out = true;
	core = dump_core(wreck);
	EXPECT_FALSE(read_core(core, wreck->node, &byte, 1));
}

static size_t count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	size_t count = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, "/dev/kgc");
	fclose(maps);
	return count;
}

TEST(largest_heap_has_a_fixed_few_mappings)
{
	struct kgc_ioc_segments segments = { .size = sizeof(segments) };
	int fd = open_heap(scaled(KGC_MAX_HEAP_BYTES, 1024 * MIB));
	struct kgc_ioc_init init = describe_heap(fd);

	SKIP_IF_NATIVE("rules for mmap");
	ASSERT_EQ(0, raw_ioctl(fd, KGC_IOC_SEGMENTS, &segments));
	EXPECT_EQ(init.out_tables_address + init.out_tables_length,
		  segments.out_ends[segments.out_count - 1]);
	EXPECT_EQ(segments.out_count, count_mappings());
	ASSERT_NE(NULL, kgc_new_bytes(LARGE_BYTES));
	collect_full(1);
	EXPECT_EQ(segments.out_count, count_mappings());
}

TEST(unmapping_a_segment_ends_the_heap)
{
	struct kgc_ioc_segments segments = { .size = sizeof(segments) };
	int fd = open_heap(8 * MIB);
	__u64 *ends = segments.out_ends;

	SKIP_IF_NATIVE("rules for mmap");
	ASSERT_EQ(0, raw_ioctl(fd, KGC_IOC_SEGMENTS, &segments));
	ASSERT_EQ(0, munmap((void *)(uintptr_t)ends[1], ends[2] - ends[1]));
	EXPECT_EQ(ENODEV, RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain));
}

TEST_HARNESS_MAIN
