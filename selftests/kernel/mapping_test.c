// SPDX-License-Identifier: GPL-2.0
/*
 * The rules of the heap's two mappings.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define READ_WRITE	(PROT_READ | PROT_WRITE)

/* Returns 0 or an errno. */
static int try_map(int fd, uint64_t offset, uint64_t length, int prot, int flags)
{
	return mmap(NULL, length, prot, flags, fd, offset) == MAP_FAILED ? errno : 0;
}

static int map_heap(int fd, const struct kgc_ioc_init *init)
{
	return try_map(fd, 0, init->out_heap_length, READ_WRITE, MAP_SHARED);
}

static int map_tables(int fd, const struct kgc_ioc_init *init)
{
	return try_map(fd, init->out_tables_offset, init->out_tables_length, PROT_READ, MAP_SHARED);
}

static struct kgc_ioc_init create_unmapped(int fd)
{
	CHECK(!RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init, .max_bytes = 8 * MIB));
	return describe_heap(fd);
}

TEST(nothing_maps_before_init)
{
	SKIP_IF_NATIVE("rules for mmap");
	EXPECT_EQ(ENODEV, try_map(open_device(), 0, MIB, READ_WRITE, MAP_SHARED));
}

TEST(heap_works_once_each_is_mapped_once)
{
	int fd = open_device();
	struct kgc_ioc_init init = create_unmapped(fd);

	SKIP_IF_NATIVE("rules for mmap");
	EXPECT_EQ(0, init.out_heap_address);
	EXPECT_EQ(ENODEV, RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain));
	ASSERT_EQ(0, map_heap(fd, &init));
	EXPECT_EQ(EBUSY, map_heap(fd, &init));
	EXPECT_NE(0, describe_heap(fd).out_heap_address);
	EXPECT_EQ(0, describe_heap(fd).out_tables_address);
	EXPECT_EQ(ENODEV, RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain));
	ASSERT_EQ(0, map_tables(fd, &init));
	EXPECT_EQ(EBUSY, map_tables(fd, &init));

	ASSERT_EQ(0, kgc_init(NULL));
	EXPECT_EQ(describe_heap(fd).out_heap_address, own_block()->base);
	EXPECT_EQ(0, kgc_collect());
}

TEST(only_whole_shared_mappings_are_made)
{
	int fd = open_device();
	struct kgc_ioc_init init = create_unmapped(fd);
	uint64_t heap = init.out_heap_length, tables = init.out_tables_length;
	size_t page = getpagesize();

	SKIP_IF_NATIVE("rules for mmap");
	EXPECT_EQ(EINVAL, try_map(fd, 0, heap - page, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EINVAL, try_map(fd, 0, heap + page, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EINVAL, try_map(fd, page, heap, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EINVAL, try_map(fd, 0, heap, READ_WRITE, MAP_PRIVATE));
	EXPECT_EQ(EINVAL, try_map(fd, init.out_tables_offset, tables - page, PROT_READ,
				  MAP_SHARED));
	EXPECT_NE(0, try_map(fd, init.out_tables_offset, tables, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(MAP_FAILED, mmap((void *)(1UL << 36), heap, READ_WRITE, MAP_SHARED | MAP_FIXED,
				   fd, 0));
	EXPECT_EQ(0, map_heap(fd, &init));
	EXPECT_EQ(0, map_tables(fd, &init));
}

TEST(mappings_cannot_be_split_moved_or_made_writable)
{
	struct kgc_ioc_init init = describe_heap(open_heap(8 * MIB));
	struct node *list = new_list(100, 1);
	char *heap = (char *)init.out_heap_address;
	size_t length = init.out_heap_length;
	void *other;

	SKIP_IF_NATIVE("rules for mmap");
	other = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	EXPECT_EQ(-1, munmap(heap, MIB));
	EXPECT_EQ(-1, mprotect(heap + MIB, MIB, PROT_READ));
	EXPECT_EQ(MAP_FAILED, mremap(heap, length, length + MIB, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED, mremap(heap, length, length, MREMAP_MAYMOVE | MREMAP_FIXED, other));
	EXPECT_EQ(-1, mprotect((void *)init.out_tables_address, init.out_tables_length,
			       READ_WRITE));
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(list_intact(list, 100));
}

TEST(dropping_the_page_tables_loses_nothing)
{
	struct kgc_ioc_init init = describe_heap(open_heap(8 * MIB));
	struct node *list = new_list(1000, 1);

	SKIP_IF_NATIVE("pages that the kernel owns");
	madvise((void *)init.out_heap_address, init.out_heap_length, MADV_DONTNEED);
	EXPECT_TRUE(list_intact(list, 1000));
}

static int unmap_during_cycles(void *tables)
{
	int fd = open_heap(8 * MIB);
	struct kgc_ioc_init init = describe_heap(fd);
	struct node *list = new_list(1000, 1);

	make_garbage(4 * MIB);
	kgc_keep_alive(list);
	if (*(bool *)tables)
		CHECK(!munmap((void *)init.out_tables_address, init.out_tables_length));
	else
		CHECK(!munmap((void *)init.out_heap_address, init.out_heap_length));
	CHECK(RAW_CALL(fd, KGC_IOC_COLLECT, kgc_ioc_plain) == ENODEV);
	CHECK(map_heap(fd, &init) && map_tables(fd, &init));
	return 0;
}

TEST(unmapping_either_ends_the_heap)
{
	struct child child;

	SKIP_IF_NATIVE("rules for mmap");
	run_child(&child, unmap_during_cycles, &(bool){ false });
	EXPECT_TRUE(child_succeeded(&child));
	run_child(&child, unmap_during_cycles, &(bool){ true });
	EXPECT_TRUE(child_succeeded(&child));
}

static int read_word(void *address)
{
	return !*(volatile uint64_t *)address;
}

static int map_inherited(void *fd)
{
	return try_map(*(int *)fd, 0, MIB, READ_WRITE, MAP_SHARED) != EPERM;
}

TEST(child_cannot_reach_the_heap)
{
	int fd = open_heap(8 * MIB);
	struct kgc_ioc_init init = describe_heap(fd);
	struct node *node = new_node(1);
	struct child child;
	bool inherits;

	SKIP_IF_NATIVE("rules for mmap");
	run_child(&child, read_word, &node->seal);
	EXPECT_EQ(SIGSEGV, child.signal);
	run_child(&child, map_inherited, &fd);
	EXPECT_TRUE(child_succeeded(&child));

	/* Older kernels let a parent insist on passing the mapping on. The child cannot fill it. */
	inherits = !madvise((void *)init.out_heap_address, init.out_heap_length, MADV_DOFORK);
	madvise((void *)init.out_heap_address, init.out_heap_length, MADV_DONTNEED);
	run_child(&child, read_word, &node->seal);
	EXPECT_EQ(inherits ? SIGBUS : SIGSEGV, child.signal);
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(node_intact(node, 1));
}

static int read_unused_region(void *unused)
{
	make_heap(64 * MIB);
	return read_word((void *)(own_block()->base + own_block()->heap_bytes - 8));
}

TEST(unused_part_of_the_heap_faults)
{
	struct child child;

	SKIP_IF_NATIVE("fault handler");
	run_child(&child, read_unused_region, NULL);
	EXPECT_EQ(SIGBUS, child.signal);
}

TEST(system_calls_read_and_write_objects)
{
	const size_t bytes = 20000;
	char *from, *to;
	int ends[2];

	make_heap(8 * MIB);
	from = kgc_new_bytes(bytes);
	to = kgc_new_bytes(MIB);
	memset(from, 'k', bytes);
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(bytes, write(ends[1], from, bytes));
	ASSERT_EQ(bytes, read(ends[0], to + MIB / 2, bytes));
	EXPECT_EQ(0, memcmp(from, to + MIB / 2, bytes));
}

TEST_HARNESS_MAIN
