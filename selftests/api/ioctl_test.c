// SPDX-License-Identifier: GPL-2.0
/*
 * The conventions that every ioctl follows, tried on every ioctl.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define EXCESS_BYTES	24

union argument {
	struct kgc_ioc_plain plain;
	struct kgc_ioc_init init;
	struct kgc_ioc_attach attach;
	struct kgc_ioc_alloc alloc;
	struct kgc_ioc_ref ref;
	struct kgc_ioc_type type;
	struct kgc_ioc_object object;
	struct kgc_ioc_stack_add stack_add;
	struct kgc_ioc_stack stack;
	struct kgc_ioc_queue queue;
	struct kgc_ioc_check_store check_store;
	unsigned char bytes[sizeof(struct kgc_stats) + EXCESS_BYTES];
};

/**
 * struct command - an ioctl
 * @name: For messages.
 * @request: Its number.
 * @size: The size of its struct.
 * @fill: Sets the fields after the flags so that the call succeeds, or is NULL.
 * @reserved: The offset of a reserved field, or 0.
 * @result: What a well-formed call returns.
 */
struct command {
	const char *name;
	unsigned long request;
	uint32_t size;
	void (*fill)(union argument *arg);
	size_t reserved;
	int result;
};

static struct node *pinned_node(void)
{
	struct node *node = new_node(0);

	CHECK(!kgc_pin(node));
	return node;
}

static uint32_t node_type_id(void)
{
	return header_of(new_node(0)) >> KGC_HEADER_TYPE_SHIFT & KGC_HEADER_TYPE_MASK;
}

static void fill_attach(union argument *arg)
{
	pthread_attr_t attr;
	size_t size;
	void *start;

	CHECK(!pthread_getattr_np(pthread_self(), &attr));
	CHECK(!pthread_attr_getstack(&attr, &start, &size));
	pthread_attr_destroy(&attr);
	arg->attach.stack_end = (uintptr_t)start + size;
	arg->attach.stack_start = arg->attach.stack_end - (size < 8 * MIB ? size : 8 * MIB);
}

static void fill_alloc(union argument *arg)
{
	arg->alloc.type = node_type_id();
	arg->alloc.bytes = sizeof(struct node);
}

static void fill_ref(union argument *arg)
{
	struct node *node = pinned_node();

	kgc_store(&node->next, node);
	arg->ref.ref = raw_slot(&node->next);
	arg->ref.sequence = own_block()->sequence;
}

static void fill_type_add(union argument *arg)
{
	arg->type.fixed_bytes = 16;
	memcpy(arg->type.name, "plain", sizeof("plain"));
}

static void fill_type_get(union argument *arg)
{
	static struct kgc_slot_run runs[4];

	arg->type.id = node_type_id();
	arg->type.nr_runs = ARRAY_SIZE(runs);
	arg->type.runs = (uintptr_t)runs;
}

static void fill_object(union argument *arg)
{
	arg->object.address = (uintptr_t)pinned_node();
}

static uint64_t range[16];

static void fill_stack_add(union argument *arg)
{
	arg->stack_add.start = (uintptr_t)range;
	arg->stack_add.end = (uintptr_t)range + sizeof(range);
}

static void fill_stack(union argument *arg)
{
	struct kgc_stack *stack = malloc(sizeof(*stack));

	CHECK(stack && !kgc_stack_register(stack, range, sizeof(range)));
	arg->stack.id = stack->id;
}

static void fill_queue(union argument *arg)
{
	arg->queue.id = kgc_queue_create(-1);
	arg->queue.eventfd = -1;
}

static void fill_check_store(union argument *arg)
{
	struct node *node = pinned_node();

	arg->check_store.slot = (uintptr_t)&node->next;
	arg->check_store.target = (uintptr_t)node;
	arg->check_store.kind = KGC_SLOT_REF;
}

/* Each would wait until the one before has been dropped, and tickets count from 1. */
static void fill_snapshot_begin(union argument *arg)
{
	static uint64_t most;
	struct kgc_ioc_snapshot earlier = {};

	for (most++; ++earlier.ticket < most;)
		kgc__call(KGC_IOC_SNAPSHOT_CANCEL, &earlier, sizeof(earlier));
}

#define COMMAND(name, type, ...) \
	{ #name, KGC_IOC_##name, sizeof(struct type), __VA_ARGS__ }
#define RESERVED(type)		offsetof(struct type, reserved)

static const struct command commands[] = {
	COMMAND(INIT, kgc_ioc_init, NULL, offsetof(struct kgc_ioc_init, tagging.reserved), 0),
	COMMAND(ATTACH, kgc_ioc_attach, fill_attach, 0, 0),
	COMMAND(SYNC, kgc_ioc_plain, NULL, 0, 0),
	COMMAND(REFILL, kgc_ioc_alloc, fill_alloc, RESERVED(kgc_ioc_alloc), 0),
	COMMAND(ALLOC, kgc_ioc_alloc, fill_alloc, RESERVED(kgc_ioc_alloc), 0),
	COMMAND(HEAL, kgc_ioc_ref, fill_ref, 0, 0),
	COMMAND(ASK_WEAK, kgc_ioc_ref, fill_ref, 0, 0),
	COMMAND(TYPE_ADD, kgc_ioc_type, fill_type_add, 0, 0),
	COMMAND(TYPE_GET, kgc_ioc_type, fill_type_get, 0, 0),
	COMMAND(PIN, kgc_ioc_object, fill_object, 0, 0),
	COMMAND(UNPIN, kgc_ioc_object, fill_object, 0, 0),
	COMMAND(ANCHOR, kgc_ioc_object, fill_object, 0, 0),
	COMMAND(SOFT_LIMIT, kgc_ioc_soft_limit, NULL, 0, 0),
	COMMAND(STATS, kgc_ioc_plain, NULL, 0, 0),
	COMMAND(FINALIZE, kgc_ioc_object, fill_object, 0, 0),
	COMMAND(NEXT_FINALIZED, kgc_ioc_plain, NULL, 0, ENOENT),
	COMMAND(STACK_ADD, kgc_ioc_stack_add, fill_stack_add, RESERVED(kgc_ioc_stack_add), 0),
	COMMAND(STACK_REMOVE, kgc_ioc_stack, fill_stack, RESERVED(kgc_ioc_stack), 0),
	COMMAND(STACK_ENTER, kgc_ioc_stack, fill_stack, RESERVED(kgc_ioc_stack), 0),
	COMMAND(STACK_RESERVE, kgc_ioc_stack_reserve, NULL, 0, 0),
	COMMAND(QUEUE_ADD, kgc_ioc_queue, fill_queue, RESERVED(kgc_ioc_queue), 0),
	COMMAND(QUEUE_REMOVE, kgc_ioc_queue, fill_queue, RESERVED(kgc_ioc_queue), 0),
	COMMAND(QUEUE_TAKE, kgc_ioc_queue, fill_queue, RESERVED(kgc_ioc_queue), 0),
	COMMAND(EXTERNAL, kgc_ioc_external, NULL, 0, 0),
	COMMAND(FORK, kgc_ioc_fork, NULL, RESERVED(kgc_ioc_fork), 0),
	COMMAND(INHERIT, kgc_ioc_plain, NULL, 0, EINVAL),
	COMMAND(CHECK_STORE, kgc_ioc_check_store, fill_check_store,
		RESERVED(kgc_ioc_check_store), 0),
	COMMAND(ERROR, kgc_ioc_error, NULL, 0, 0),
	COMMAND(COLLECT, kgc_ioc_plain, NULL, 0, 0),
	COMMAND(NEXT_LOG, kgc_ioc_log, NULL, 0, ENODATA),
	COMMAND(SEGMENTS, kgc_ioc_segments, NULL, RESERVED(kgc_ioc_segments), 0),
	COMMAND(CENSUS, kgc_ioc_census, NULL, RESERVED(kgc_ioc_census), 0),
	COMMAND(SNAPSHOT_BEGIN, kgc_ioc_snapshot, fill_snapshot_begin, 0, 0),
	COMMAND(SNAPSHOT_READ, kgc_ioc_snapshot, NULL, 0, EINVAL),
	COMMAND(SNAPSHOT_CANCEL, kgc_ioc_snapshot, NULL, 0, ESTALE),
};

#define END_OF_COMMANDS		(commands + ARRAY_SIZE(commands))

static union argument well_formed(const struct command *command)
{
	union argument arg = { .bytes = { 0 } };

	arg.plain.size = command->size;
	if (command->fill)
		command->fill(&arg);
	return arg;
}

static bool returns(int expected, int fd, const struct command *command, void *arg)
{
	int result = raw_ioctl(fd, command->request, arg);

	/* An idle heap may start a cycle between the filling and the call. */
	if (!expected && result == EAGAIN && command->fill == fill_ref)
		return ((struct kgc_ioc_ref *)arg)->sequence != own_block()->sequence;
	if (result != expected)
		fprintf(stderr, "# KGC_IOC_%s gave errno %d, not %d\n", command->name, result,
			expected);
	return result == expected;
}

TEST(every_number_is_listed_here_or_unknown)
{
	int fd = open_heap(8 * MIB);
	union argument arg = well_formed(&commands[0]);
	bool listed[_IOC_NRMASK + 1] = {};

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++)
		listed[_IOC_NR(command->request)] = true;
	for (unsigned int nr = 0; nr <= _IOC_NRMASK; nr++)
		EXPECT_TRUE(listed[nr] || raw_ioctl(fd, _IO(KGC_IOC_TYPE, nr), &arg) == ENOTTY);
	EXPECT_EQ(ENOTTY, raw_ioctl(fd, _IO(KGC_IOC_TYPE + 1, 0), &arg));
	EXPECT_EQ(ENOTTY, raw_ioctl(fd, _IOWR(KGC_IOC_TYPE, 0, struct kgc_ioc_init), &arg));
}

TEST(exact_struct_is_accepted)
{
	int fd = open_heap(8 * MIB);

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		union argument arg = well_formed(command);

		arg.bytes[command->size] = 0x5a;
		EXPECT_TRUE(returns(command->result, fd, command, &arg));
		EXPECT_EQ(0x5a, arg.bytes[command->size]);
	}
}

static uint32_t first_version_size(const struct command *command)
{
	if (command->request == KGC_IOC_TYPE_ADD || command->request == KGC_IOC_TYPE_GET)
		return offsetof(struct kgc_ioc_type, fields);
	return command->size;
}

TEST(first_version_is_served_and_nothing_past_it_is_touched)
{
	int fd = open_heap(8 * MIB);

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		union argument arg = well_formed(command);

		arg.plain.size = first_version_size(command);
		memset(arg.bytes + arg.plain.size, 0xff, EXCESS_BYTES);
		EXPECT_TRUE(returns(command->result, fd, command, &arg));
		EXPECT_EQ(0xff, arg.bytes[first_version_size(command)]);
	}
}

TEST(short_struct_is_refused)
{
	int fd = open_heap(8 * MIB);

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		const uint32_t sizes[] = { 0, 4, first_version_size(command) - 1 };
		union argument arg = well_formed(command);

		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			arg.plain.size = sizes[i];
			EXPECT_TRUE(returns(EINVAL, fd, command, &arg));
		}
	}
}

TEST(long_struct_is_accepted_if_the_excess_is_zero)
{
	int fd = open_heap(8 * MIB);

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		union argument arg = well_formed(command);

		arg.plain.size += EXCESS_BYTES;
		arg.bytes[arg.plain.size - 1] = 1;
		/* All of its struct but the head is output. */
		if (command->request != KGC_IOC_STATS)
			CHECK(returns(E2BIG, fd, command, &arg));
		arg.bytes[arg.plain.size - 1] = 0;
		EXPECT_TRUE(returns(command->result, fd, command, &arg));
	}
}

TEST(stats_fills_as_much_as_both_sides_know)
{
	struct kgc_stats older = { .size = offsetof(struct kgc_stats, soft_limit) };
	union argument newer = { .bytes = { 0 } };
	int fd = open_heap(8 * MIB);

	newer.plain.size = sizeof(newer.bytes);
	ASSERT_EQ(0, raw_ioctl(fd, KGC_IOC_STATS, &newer));
	EXPECT_EQ(sizeof(struct kgc_stats), newer.plain.size);
	ASSERT_EQ(0, raw_ioctl(fd, KGC_IOC_STATS, &older));
	EXPECT_EQ(8 * MIB, older.max_bytes);
	EXPECT_EQ(0, older.threads);
}

TEST(unknown_flags_and_reserved_fields_are_refused_and_change_nothing)
{
	int fd = open_heap(8 * MIB);

	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		union argument arg = well_formed(command);
		struct kgc_stats before = heap_stats();

		for (arg.plain.flags = 1 << 7; arg.plain.flags; arg.plain.flags <<= 1)
			EXPECT_TRUE(returns(EOPNOTSUPP, fd, command, &arg));
		if (command->reserved) {
			arg.bytes[command->reserved] = 1;
			EXPECT_TRUE(returns(EOPNOTSUPP, fd, command, &arg));
			arg.bytes[command->reserved] = 0;
		}
		EXPECT_EQ(before.pins, heap_stats().pins);
		EXPECT_TRUE(returns(command->result, fd, command, &arg));
	}
}

TEST(unreadable_struct_is_refused)
{
	size_t page = getpagesize();
	int fd = open_heap(8 * MIB);
	char *pages;

	SKIP_IF_NATIVE("kernel to catch a bad address");
	pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	for (const struct command *command = commands; command < END_OF_COMMANDS; command++) {
		union argument arg = well_formed(command);
		char *cut_short = pages + page - (command->size - 4);

		EXPECT_TRUE(returns(EFAULT, fd, command, NULL));
		EXPECT_TRUE(returns(EFAULT, fd, command, pages + page));
		EXPECT_TRUE(returns(EFAULT, fd, command, (void *)-4096UL));
		memcpy(cut_short, &arg, command->size - 4);
		EXPECT_TRUE(returns(EFAULT, fd, command, cut_short));
	}
}

TEST(unwritable_answer_is_refused)
{
	struct kgc_stats *stats = inaccessible_page();
	int fd = open_heap(8 * MIB);

	SKIP_IF_NATIVE("kernel to catch a bad address");
	ASSERT_EQ(0, mprotect(stats, sizeof(*stats), PROT_WRITE));
	stats->size = sizeof(*stats);
	ASSERT_EQ(0, mprotect(stats, sizeof(*stats), PROT_READ));
	EXPECT_EQ(EFAULT, raw_ioctl(fd, KGC_IOC_STATS, stats));
}

/* Makes each call but KGC_IOC_INIT with no more than its size filled in. */
static bool all_but_init_return(int expected, int fd)
{
	bool all = true;

	for (const struct command *command = commands + 1; command < END_OF_COMMANDS; command++) {
		union argument arg = { .bytes = { 0 } };

		arg.plain.size = command->size;
		/* That one is only for descriptors without a heap of the caller's. */
		all &= returns(command->request == KGC_IOC_INHERIT ? EINVAL : expected, fd, command,
			       &arg);
	}
	return all;
}

TEST(descriptor_without_a_heap_is_refused)
{
	EXPECT_TRUE(all_but_init_return(ENODEV, open_device()));
}

static int call_on_inherited(void *fd)
{
	return !all_but_init_return(EPERM, *(int *)fd) ||
	       RAW_CALL(*(int *)fd, KGC_IOC_INIT, kgc_ioc_init) != EPERM;
}

TEST(another_address_space_is_refused)
{
	int fd = open_heap(8 * MIB);
	struct child child;

	SKIP_IF_NATIVE("descriptor that outlives a fork");
	run_child(&child, call_on_inherited, &fd);
	EXPECT_TRUE(child_succeeded(&child));
}

static void *call_unattached(void *arg)
{
	int fd = *(int *)arg;

	CHECK(RAW_CALL(fd, KGC_IOC_SYNC, kgc_ioc_plain) == ESRCH);
	CHECK(RAW_CALL(fd, KGC_IOC_REFILL, kgc_ioc_alloc, .type = 1) == ESRCH);
	CHECK(RAW_CALL(fd, KGC_IOC_ALLOC, kgc_ioc_alloc, .type = 1) == ESRCH);
	CHECK(RAW_CALL(fd, KGC_IOC_HEAL, kgc_ioc_ref) == ESRCH);
	CHECK(RAW_CALL(fd, KGC_IOC_ASK_WEAK, kgc_ioc_ref) == ESRCH);
	CHECK(RAW_CALL(fd, KGC_IOC_NEXT_FINALIZED, kgc_ioc_plain) == ESRCH);
	return NULL;
}

TEST(unattached_thread_is_refused)
{
	int fd = open_heap(8 * MIB);

	join_thread(start_thread(call_unattached, &fd));
	EXPECT_EQ(1, heap_stats().threads);
}

TEST_HARNESS_MAIN
