// SPDX-License-Identifier: GPL-2.0
/*
 * The errno that each ioctl documents for each wrong argument. The heap must
 * work as before afterwards.
 */
#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define LENGTH	100

FIXTURE(heap) {
	int fd;
	struct node *list;
};

FIXTURE_SETUP(heap)
{
	self->fd = open_heap(8 * MIB);
	self->list = new_list(LENGTH, 1);
}

FIXTURE_TEARDOWN(heap)
{
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(list_intact(self->list, LENGTH));
}

/**
 * struct layout - a type descriptor
 * @name: Its name.
 * @fixed_bytes: As in &struct kgc_ioc_type.
 * @element_bytes: Likewise.
 * @runs: Those that it does not need have a count of 0.
 */
struct layout {
	const char *name;
	uint32_t fixed_bytes;
	uint32_t element_bytes;
	struct kgc_slot_run runs[3];
};

/* Returns the type's number, or a negative errno. */
static int add_type(int fd, const struct layout *layout)
{
	struct kgc_ioc_type arg = {
		.size = sizeof(arg),
		.fixed_bytes = layout->fixed_bytes,
		.element_bytes = layout->element_bytes,
		.nr_runs = ARRAY_SIZE(layout->runs),
		.runs = (uintptr_t)layout->runs,
	};

	snprintf(arg.name, sizeof(arg.name), "%s", layout->name);
	return -raw_ioctl(fd, KGC_IOC_TYPE_ADD, &arg) ?: (int)arg.id;
}

static const struct layout pair = { "pair", 16, 0, { { 0, 2, KGC_SLOT_REF } } };
static const struct layout vector = { "vector", 8, 8, { { 8, 1, KGC_SLOT_REF } } };

static const struct layout malformed[] = {
	{ "misaligned", 32, 0, { { 4, 1, KGC_SLOT_REF } } },
	{ "starts outside", 32, 0, { { 32, 1, KGC_SLOT_REF } } },
	{ "ends outside", 32, 0, { { 24, 2, KGC_SLOT_REF } } },
	{ "ends in a part of a word", 12, 0, { { 8, 1, KGC_SLOT_REF } } },
	{ "count wraps", 32, 0, { { 8, 1U << 29, KGC_SLOT_REF } } },
	{ "offset wraps", 32, 0, { { -8U, 2, KGC_SLOT_REF } } },
	{ "overlaps", 32, 0, { { 0, 2, KGC_SLOT_REF }, { 8, 1, KGC_SLOT_REF } } },
	{ "repeats", 32, 0, { { 8, 1, KGC_SLOT_REF }, { 8, 1, KGC_SLOT_WEAK } } },
	{ "no kind", 32, 0, { { 0, 1, 0 } } },
	{ "unknown kind", 32, 0, { { 0, 1, KGC_SLOT_DEPENDENT_VALUE + 1 } } },
	{ "dependent without a key", 32, 0, { { 0, 1, KGC_SLOT_DEPENDENT_REF } } },
	{ "leaves the element", 8, 8, { { 8, 2, KGC_SLOT_REF } } },
	{ "in the second element", 8, 8, { { 16, 1, KGC_SLOT_REF } } },
	{ "elements misalign slots", 8, 12, { { 8, 1, KGC_SLOT_REF } } },
};

TEST_F(heap, malformed_types_are_refused_and_take_no_number)
{
	int last = add_type(self->fd, &pair);

	ASSERT_GT(last, 0);
	for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
		EXPECT_EQ(-EINVAL, add_type(self->fd, &malformed[i]))
			TH_LOG("%s", malformed[i].name);
	}
	EXPECT_EQ(last + 1, add_type(self->fd, &vector));
}

TEST_F(heap, type_name_must_end)
{
	struct kgc_ioc_type arg = { .size = sizeof(arg), .fixed_bytes = 8 };

	memset(arg.name, 'x', sizeof(arg.name));
	EXPECT_EQ(EINVAL, raw_ioctl(self->fd, KGC_IOC_TYPE_ADD, &arg));
	arg.name[sizeof(arg.name) - 1] = 0;
	EXPECT_EQ(0, raw_ioctl(self->fd, KGC_IOC_TYPE_ADD, &arg));
}

TEST_F(heap, runs_must_be_accessible)
{
	uint64_t nowhere = (uintptr_t)inaccessible_page();

	SKIP_IF_NATIVE("kernel to catch a bad address");
	EXPECT_EQ(EFAULT, RAW_CALL(self->fd, KGC_IOC_TYPE_ADD, kgc_ioc_type, .fixed_bytes = 8,
				   .nr_runs = 1, .runs = nowhere));
	EXPECT_EQ(EFAULT, RAW_CALL(self->fd, KGC_IOC_TYPE_GET, kgc_ioc_type, .nr_runs = 1,
				   .id = add_type(self->fd, &pair), .runs = nowhere));
}

TEST_F(heap, types_are_interned_by_name_and_layout)
{
	const struct layout split = {
		"pair", 16, 0, { { 8, 1, KGC_SLOT_REF }, { 0, 1, KGC_SLOT_REF } }
	};
	struct layout renamed = pair, longer = pair;
	int id = add_type(self->fd, &pair);

	renamed.name = "couple";
	longer.fixed_bytes += 8;
	ASSERT_GT(id, 0);
	EXPECT_EQ(id, add_type(self->fd, &pair));
	EXPECT_EQ(id, add_type(self->fd, &split));
	EXPECT_EQ(id + 1, add_type(self->fd, &renamed));
	EXPECT_EQ(id + 2, add_type(self->fd, &longer));
}

TEST_F(heap, type_reads_back_sorted_and_merged)
{
	const struct layout layout = {
		"a\nb", 48, 0,
		{ { 32, 1, KGC_SLOT_WEAK }, { 16, 1, KGC_SLOT_REF }, { 8, 1, KGC_SLOT_REF } },
	};
	const struct kgc_slot_run expected[] = { { 8, 2, KGC_SLOT_REF }, { 32, 1, KGC_SLOT_WEAK } };
	struct kgc_slot_run runs[3];
	struct kgc_ioc_type arg = { .size = sizeof(arg), .nr_runs = 1, .runs = (uintptr_t)runs };

	arg.id = add_type(self->fd, &layout);
	EXPECT_EQ(EMSGSIZE, raw_ioctl(self->fd, KGC_IOC_TYPE_GET, &arg));
	arg.nr_runs = ARRAY_SIZE(runs);
	ASSERT_EQ(0, raw_ioctl(self->fd, KGC_IOC_TYPE_GET, &arg));
	EXPECT_STREQ("a?b", arg.name);
	EXPECT_EQ(48, arg.fixed_bytes);
	EXPECT_EQ(2, arg.nr_runs);
	EXPECT_EQ(0, memcmp(expected, runs, sizeof(expected)));

	EXPECT_EQ(ENOENT, RAW_CALL(self->fd, KGC_IOC_TYPE_GET, kgc_ioc_type, .id = 0));
	EXPECT_EQ(ENOENT, RAW_CALL(self->fd, KGC_IOC_TYPE_GET, kgc_ioc_type, .id = arg.id + 1));
	EXPECT_EQ(ENOENT, RAW_CALL(self->fd, KGC_IOC_TYPE_GET, kgc_ioc_type, .id = -1));
}

static int allocate_malformed(void *unused)
{
	static const struct kgc_slot_run outside = { 16, 1, KGC_SLOT_REF };
	uint64_t cache = 0;
	struct kgc_type type = { "homemade", 16, 0, 1, 0, &outside, &cache };

	make_heap(8 * MIB);
	return kgc_new(&type) || errno != EINVAL;
}

TEST(type_with_an_unknown_flag_is_refused)
{
	uint64_t cache = 0;
	struct kgc_type type = { .fixed_bytes = 16, .flags = 1U << 31, .cache = &cache };

	make_heap(8 * MIB);
	EXPECT_EQ(NULL, kgc_new(&type));
	EXPECT_EQ(EOPNOTSUPP, errno);
}

TEST(header_names_a_malformed_type)
{
	struct child child;

	run_child(&child, allocate_malformed, NULL);
	EXPECT_TRUE(child_succeeded(&child));
	EXPECT_TRUE(child_said(&child, "homemade"));
}

static int allocate(int fd, unsigned long request, uint32_t type, uint64_t bytes)
{
	return RAW_CALL(fd, request, kgc_ioc_alloc, .type = type, .bytes = bytes);
}

TEST_F(heap, allocation_needs_a_type_and_one_of_its_sizes)
{
	const unsigned long requests[] = { KGC_IOC_REFILL, KGC_IOC_ALLOC };
	int fixed = add_type(self->fd, &pair), flexible = add_type(self->fd, &vector);

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], 0, 16));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], flexible + 1, 16));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], fixed + (1 << 16), 16));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], fixed, 8));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], fixed, 24));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], flexible, 0));
		EXPECT_EQ(EINVAL, allocate(self->fd, requests[i], flexible, 20));
		EXPECT_EQ(0, allocate(self->fd, requests[i], flexible, KGC_INLINE_BYTES));
	}
	EXPECT_EQ(KGC_INLINE_BYTES, kgc_size((void *)own_block()->handed));
	EXPECT_EQ(EINVAL, allocate(self->fd, KGC_IOC_REFILL, flexible, KGC_INLINE_BYTES + 8));
	EXPECT_EQ(ENOMEM, allocate(self->fd, KGC_IOC_ALLOC, flexible, -8ULL));

	EXPECT_EQ(NULL, kgc_new_flex(&node_type, 1));
	EXPECT_EQ(EINVAL, errno);
}

TEST_F(heap, object_calls_need_an_object)
{
	struct kgc_thread_block *block = own_block();
	const uint64_t addresses[] = {
		0, 8, (uintptr_t)self, block->base - 8, block->base + block->heap_bytes - 8,
		(uintptr_t)block, block->cards, (uintptr_t)self->list | block->good_colours, -8ULL,
	};

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		EXPECT_EQ(-EINVAL, kgc_pin((void *)addresses[i]))
			TH_LOG("address %zu", i);
		EXPECT_EQ(-ENOENT, kgc_unpin((void *)addresses[i]));
		EXPECT_EQ(EINVAL, RAW_CALL(self->fd, KGC_IOC_FINALIZE, kgc_ioc_object,
					   .address = addresses[i]));
	}
	EXPECT_EQ(-ENOENT, kgc_unpin(self->list));
	EXPECT_EQ(0, heap_stats().pins);
}

TEST_F(heap, heal_needs_a_reference_and_the_sequence)
{
	const unsigned long requests[] = { KGC_IOC_HEAL, KGC_IOC_ASK_WEAK };
	struct kgc_thread_block *block = own_block();
	const uint64_t addresses[] = { 0, block->base - 8, (uintptr_t)self };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_EQ(EAGAIN, RAW_CALL(self->fd, requests[i], kgc_ioc_ref,
					   .ref = raw_slot(&self->list->next),
					   .sequence = block->sequence - 1));
		for (size_t j = 0; j < ARRAY_SIZE(addresses); j++)
			EXPECT_EQ(EINVAL, RAW_CALL(self->fd, requests[i], kgc_ioc_ref,
						   .ref = addresses[j] | block->good_colours,
						   .sequence = block->sequence));
	}
}

TEST_F(heap, collect_takes_one_kind)
{
	EXPECT_EQ(EINVAL, RAW_CALL(self->fd, KGC_IOC_COLLECT, kgc_ioc_plain,
				   .flags = KGC_COLLECT_MINOR | KGC_COLLECT_TRIM));
}

static int attach_range(int fd, uint64_t start, uint64_t end)
{
	return RAW_CALL(fd, KGC_IOC_ATTACH, kgc_ioc_attach, .stack_start = start, .stack_end = end);
}

static void *attach_badly_then_well(void *fd)
{
	struct kgc_ioc_attach again = { .size = sizeof(again) };
	uint64_t here = (uintptr_t)&again;

	CHECK(attach_range(*(int *)fd, here, here - 4096) == EINVAL);
	CHECK(attach_range(*(int *)fd, here - KGC_MAX_STACK_BYTES - 8, here) == EINVAL);
	CHECK(RAW_CALL(*(int *)fd, KGC_IOC_SYNC, kgc_ioc_plain) == ESRCH);

	CHECK(!kgc_attach());
	again.stack_start = here - 4096;
	again.stack_end = here;
	CHECK(!raw_ioctl(*(int *)fd, KGC_IOC_ATTACH, &again));
	CHECK(again.out_block == (uintptr_t)own_block());
	return own_block();
}

TEST_F(heap, attach_needs_a_stack_and_gives_each_thread_one_block)
{
	EXPECT_NE(own_block(), join_thread(start_thread(attach_badly_then_well, &self->fd)));
}

static int add_range(int fd, uint64_t start, uint64_t end)
{
	return RAW_CALL(fd, KGC_IOC_STACK_ADD, kgc_ioc_stack_add, .start = start, .end = end);
}

TEST_F(heap, stack_calls_need_a_range_or_its_number)
{
	static uint64_t memory[64];
	uint64_t start = (uintptr_t)memory;
	struct kgc_stack stack;
	uint32_t ids[4] = { 0, 1000, -1 };

	EXPECT_EQ(EINVAL, add_range(self->fd, start + 8, start));
	EXPECT_EQ(EINVAL, add_range(self->fd, start, start + KGC_MAX_STACK_BYTES + 8));
	ASSERT_EQ(0, kgc_stack_register(&stack, memory, sizeof(memory)));
	ids[3] = stack.id;
	ASSERT_EQ(0, kgc_stack_unregister(&stack));
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		EXPECT_EQ(ENOENT,
			  RAW_CALL(self->fd, KGC_IOC_STACK_REMOVE, kgc_ioc_stack, .id = ids[i]));
		EXPECT_EQ(ENOENT,
			  RAW_CALL(self->fd, KGC_IOC_STACK_ENTER, kgc_ioc_stack, .id = ids[i]));
	}
}

TEST_F(heap, a_tagging_comes_too_late_once_there_are_tagged_slots)
{
	ASSERT_NE(NULL, kgc_new_values(1));
	EXPECT_EQ(EEXIST, RAW_CALL(self->fd, KGC_IOC_INIT, kgc_ioc_init, .tagging.low_tags = 1));
}

TEST_F(heap, joining_ignores_settings_but_not_a_tagging)
{
	int fd = open_device();

	EXPECT_EQ(0, RAW_CALL(self->fd, KGC_IOC_INIT, kgc_ioc_init, .tagging.low_tags = 2));
	EXPECT_EQ(2, own_block()->tagging.low_tags);
	EXPECT_EQ(EEXIST, RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init, .tagging.low_tags = 1));
	EXPECT_EQ(ENODEV, RAW_CALL(fd, KGC_IOC_STATS, kgc_stats));
	EXPECT_EQ(0, RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init, .max_bytes = 64 * MIB));
	EXPECT_EQ(describe_heap(self->fd).out_heap_address, describe_heap(fd).out_heap_address);
	EXPECT_EQ(0, kgc_init(NULL));
	EXPECT_EQ(8 * MIB, heap_stats().max_bytes);
}

TEST(refused_init_makes_no_heap)
{
	int fd = open_device();

	EXPECT_EQ(EINVAL, RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init, .max_bytes = 1));
	EXPECT_EQ(EINVAL, RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init,
				   .tagging = { .high_mask = 1, .high_bits = 2, .low_tags = 1 }));
	EXPECT_EQ(ENOENT, RAW_CALL(fd, KGC_IOC_INIT, kgc_ioc_init, .flags = KGC_INIT_JOIN));
}

TEST_HARNESS_MAIN
