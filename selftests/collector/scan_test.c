// SPDX-License-Identifier: GPL-2.0
/*
 * The scan reads all of a stack, wherever that lies and however it has grown, or else
 * fails the heap.
 */
#include <setjmp.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/raw.h"
#include "lib/test.h"
#include "lib/watch.h"

#define HUGE_BYTES	(2 * MIB)
#define FRAME_BYTES	(8 * KIB)

static struct watch *watch;

static void set_up(void)
{
	make_heap(16 * MIB);
	watch = new_watch();
	CHECK(!kgc_pin(watch));
}

static NOINLINE struct node *new_watched(size_t i)
{
	struct node *node = new_node(i);

	kgc_store_weak(&watch->at[i], node);
	return node;
}

static void collect(int unused)
{
	collect_full(1);
}

static void collect_on_a_signal_stack(int unused)
{
	struct sigaction action = { .sa_handler = collect, .sa_flags = SA_ONSTACK };
	stack_t stack = { .ss_sp = malloc(256 * KIB), .ss_size = 256 * KIB };

	CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
}

static NOINLINE void descend(size_t depth, void (*at_the_bottom)(int unused))
{
	struct node *volatile frame[FRAME_BYTES / sizeof(void *)];

	frame[0] = new_watched(depth);
	if (depth + 1 < WATCHED)
		descend(depth + 1, at_the_bottom);
	else
		at_the_bottom(0);
	CHECK(kgc_load_weak(&watch->at[depth]) == frame[0]);
}

/* glibc reports the limit at the time as the stack's size, and musl what exists so far. */
static void descend_past_the_reported_stack(void (*at_the_bottom)(int unused))
{
	struct rlimit limit, lowered;

	CHECK(!getrlimit(RLIMIT_STACK, &limit));
	lowered = (struct rlimit){ 256 * KIB, limit.rlim_max };
	CHECK(!setrlimit(RLIMIT_STACK, &lowered));
	set_up();
	CHECK(!setrlimit(RLIMIT_STACK, &limit));
	descend(0, at_the_bottom);
}

TEST(main_stack_that_has_grown)
{
	descend_past_the_reported_stack(collect);
}

TEST(the_same_from_a_signal_stack)
{
	descend_past_the_reported_stack(collect_on_a_signal_stack);
}

static void *map(size_t bytes, int flags, int fd)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* Leaves the nodes to a registered range. */
static void fill_range(struct node **at)
{
	static struct kgc_stack stack;

	set_up();
	CHECK(!kgc_stack_register(&stack, at, WATCHED * sizeof(*at)) && !kgc_stack_enter(&stack));
	for (size_t i = 0; i < WATCHED; i++)
		at[i] = new_watched(i);
	CHECK(!kgc_stack_leave(&stack));
}

TEST(range_that_is_protected)
{
	struct node **at = map(HUGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	SKIP_IF_NATIVE("way to read protected memory");
	fill_range(at);
	ASSERT_EQ(0, mprotect(at, HUGE_BYTES, PROT_NONE));
	collect_full(1);
	EXPECT_EQ(WATCHED, count_watched(watch));
}

static bool set_huge_pages(const char *count)
{
	int fd = open("/proc/sys/vm/nr_hugepages", O_WRONLY);
	bool done = fd >= 0 && write(fd, count, strlen(count)) > 0;

	close(fd);
	return done;
}

TEST(range_in_hugetlb)
{
	struct node **at;

	SKIP_IF_NATIVE("machine of its own to reserve huge pages on");
	if (!set_huge_pages("1"))
		SKIP(return, "this kernel has no hugetlb");
	at = map(HUGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1);
	ASSERT_TRUE(set_huge_pages("0") && at);
	fill_range(at);
	collect_full(1);
	EXPECT_EQ(WATCHED, count_watched(watch));
}

static int migrations;
static int stop;

static long move_to_node(void *page, int node)
{
	int status = -1;

	syscall(SYS_move_pages, 0, 1L, &page, &node, &status, 0);
	return status;
}

static void *migrate(void *page)
{
	for (int node = 0; !read_count(&stop); node = !node)
		if (move_to_node(page, node) == node)
			raise_count(&migrations);
	return NULL;
}

TEST(range_in_a_huge_page_that_keeps_migrating)
{
	char *memory = map(2 * HUGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	void *page = memory + -(uintptr_t)memory % HUGE_BYTES;
	pthread_t mover;

	if (madvise(page, HUGE_BYTES, MADV_HUGEPAGE))
		SKIP(return, "this kernel has no transparent huge pages");
	fill_range(page);
	if (move_to_node(page, 1) != 1)
		SKIP(return, "this machine has one NUMA node");
	mover = start_thread(migrate, page);
	for (int cycles = 0; cycles < 30 || read_count(&migrations) < 30; cycles++)
		collect_full(1);
	raise_count(&stop);
	join_thread(mover);
	EXPECT_EQ(WATCHED, count_watched(watch));
}

TEST(untouched_range_stays_untouched)
{
	size_t pages = 64 * MIB / getpagesize();
	char *memory = map(64 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	unsigned char *resident = malloc(pages);
	struct kgc_stack stack;

	madvise(memory, 64 * MIB, MADV_NOHUGEPAGE);
	memory[0] = 1;
	set_up();
	ASSERT_EQ(0, kgc_stack_register(&stack, memory, 64 * MIB));
	collect_full(1);
	ASSERT_EQ(0, mincore(memory, 64 * MIB, resident));
	EXPECT_EQ(NULL, memchr(resident + 1, 1, pages - 1));
}

/* The heap's own thread blocks are a device's memory. */
static int collect_with_a_range_in_a_device(void *unused)
{
	struct kgc_stack stack;

	set_up();
	CHECK(!kgc_stack_register(&stack, (char *)own_block() + 64 * KIB, 4 * KIB));
	return kgc_collect() != -EUCLEAN;
}

TEST(range_that_cannot_be_read_fails_the_heap)
{
	struct child child;

	SKIP_IF_NATIVE("device");
	run_child(&child, collect_with_a_range_in_a_device, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "cannot be scanned"));
}

#ifdef __x86_64__
/* As a coroutine that switches with setjmp() is left, if the compiler has a pointer in rbp. */
static NOINLINE void save_in_rbp(jmp_buf buffer, struct node *node)
{
	__asm__ __volatile__("push %%rbp; mov %%rsp, %%rbx; and $-16, %%rsp; mov %%rsi, %%rbp;"
			     "call _setjmp@plt; mov %%rbx, %%rsp; pop %%rbp"
			     : "+D"(buffer), "+S"(node)
			     : : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
}

TEST(register_that_setjmp_scrambles)
{
	jmp_buf *buffers = calloc(WATCHED, sizeof(*buffers));
	struct kgc_stack stack;

	set_up();
	ASSERT_EQ(0, kgc_stack_register(&stack, buffers, WATCHED * sizeof(*buffers)));
	ASSERT_EQ(0, kgc_stack_enter(&stack));
	for (size_t i = 0; i < WATCHED; i++)
		save_in_rbp(buffers[i], new_watched(i));
	collect_full(1);
	EXPECT_EQ(WATCHED, count_watched(watch));
}
#endif

TEST_HARNESS_MAIN
