// SPDX-License-Identifier: GPL-2.0
/*
 * KGC_MAKE(): objects that are born with their fields.
 */
#include "lib/list.h"
#include "lib/stepper.h"
#include "lib/test.h"

/* Enough for several buffers, so that both the fast path and the slow one make some. */
#define MANY		3000
#define INTEGER(n)	((uint64_t)(n) << 1 | 1)

struct mixed {
	KGC_REF(struct mixed) rest;
	int numbers[3];
	char letter;

	KGC_REF(struct node) nodes[2];
	KGC_VALUE reference;
	KGC_VALUE immediate;

	KGC_WEAK(struct node) kept;
	KGC_WEAK(struct node) lost;
	uint64_t not_named;
	struct node *not_a_slot;
};

KGC_DEFINE_TYPE(mixed_type, struct mixed, rest, nodes, reference, immediate, kept, lost);

static NOINLINE struct mixed *new_mixed(struct mixed *rest, int n)
{
	struct node *node = new_node(n);

	return KGC_MAKE(mixed_type, .rest = { rest }, .numbers = { n, -n }, .letter = 'k',
			.nodes[1] = { node }, .reference = { (uintptr_t)new_node(n + 1) | 2 },
			.immediate = { INTEGER(n) }, .kept = { node }, .lost = { new_node(0) },
			.not_a_slot = (struct node *)8);
}

TEST(fields_of_every_kind_arrive_and_follow_their_objects)
{
	const struct kgc_config config = { .max_bytes = 16 * MIB, .tagging = KGC_LOW_TAGS(0x55) };
	struct mixed *list = NULL;
	int n, not_cleared = 0;

	ASSERT_EQ(0, kgc_init(&config));
	/* Memory that has been used before shows a field that was not written. */
	make_garbage(32 * MIB);
	for (n = 0; n < MANY; n++)
		list = new_mixed(list, n);
	recycle_heap();
	for (; n--; list = kgc_load(&list->rest)) {
		uint64_t reference = kgc_load_value(&list->reference);

		ASSERT_EQ(sizeof(*list), kgc_size(list));
		ASSERT_TRUE(list->numbers[0] == n && list->numbers[1] == -n && !list->numbers[2]);
		ASSERT_TRUE(list->letter == 'k' && !list->not_named);
		ASSERT_EQ(8, (uintptr_t)list->not_a_slot);
		ASSERT_EQ(NULL, kgc_load(&list->nodes[0]));
		ASSERT_TRUE(node_intact(kgc_load(&list->nodes[1]), n));
		ASSERT_TRUE((reference & 7) == 2 && node_intact((void *)(reference - 2), n + 1));
		ASSERT_EQ(INTEGER(n), kgc_load_value(&list->immediate));
		ASSERT_EQ(kgc_load(&list->nodes[1]), kgc_load_weak(&list->kept));
		not_cleared += !!kgc_load_weak(&list->lost);
	}
	EXPECT_EQ(NULL, list);
	EXPECT_LT(not_cleared, MANY / 10);
}

struct letters {
	char at[11];
};

struct aligned {
	KGC_REF(struct node) node;
} __attribute__((aligned(16)));

struct large {
	char filling[KGC_INLINE_BYTES];

	KGC_REF(struct node) node;
};

KGC_DEFINE_TYPE(letters_type, struct letters);
KGC_DEFINE_TYPE(aligned_type, struct aligned, node);
KGC_DEFINE_TYPE(large_type, struct large, node);

TEST(odd_aligned_large_and_flexible_types_are_as_from_kgc_new)
{
	make_heap(16 * MIB);
	for (int i = 0; i < 4; i++) {
		struct letters *letters = KGC_MAKE(letters_type, "0123456789");
		struct aligned *aligned = KGC_MAKE(aligned_type, .node = { new_node(1) });
		struct large *large = KGC_MAKE(large_type, .node = { new_node(2) });
		struct nodes *nodes = KGC_MAKE(nodes_type, .length = 3);

		recycle_heap();
		EXPECT_STREQ("0123456789", letters->at);
		EXPECT_EQ(sizeof(*letters), kgc_size(letters));
		EXPECT_EQ(0, (uintptr_t)aligned % 16);
		EXPECT_TRUE(node_intact(kgc_load(&aligned->node), 1));
		EXPECT_TRUE(node_intact(kgc_load(&large->node), 2));
		EXPECT_TRUE(nodes->length == 3 && kgc_size(nodes) == sizeof(*nodes));
	}
}

TEST(fields_may_allocate_and_are_evaluated_once)
{
	struct node *outer;
	uint64_t count = 0;

	make_heap(16 * MIB);
	for (int i = 0; i < MANY; i++)
		outer = KGC_MAKE(node_type, .next = { KGC_MAKE(node_type, .count = ++count) });
	recycle_heap();
	EXPECT_EQ(MANY, count);
	EXPECT_EQ(MANY, kgc_load(&outer->next)->count);
}

TEST(failure_is_null_and_errno)
{
	struct node *list = NULL, *next;

	EXPECT_EQ(NULL, KGC_MAKE(node_type, .id = 1));
	EXPECT_EQ(ENODEV, errno);
	make_heap(4 * MIB);
	while ((next = KGC_MAKE(node_type, .next = { list })))
		list = next;
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_NE(NULL, list);
}

/* The new object may be one that the cycle ignores, and this thread may then drop the target. */
TEST(targets_are_logged_while_a_cycle_takes_roots)
{
	struct stepper stepper;
	struct node *target;
	uint32_t logged;

	make_heap(16 * MIB);
	stepper_start(&stepper, false);
	kgc_poll();
	ASSERT_TRUE(is_taking_roots());
	/* This numbers the type and takes a buffer, which would each need the slow path too. */
	target = KGC_MAKE(node_type, .id = 1);
	logged = own_block()->log_count;
	KGC_MAKE(node_type, .next = { target });
	EXPECT_EQ(logged + 1, own_block()->log_count);
	stepper_finish(&stepper);
}

static int copy_a_raw_slot(void *unused)
{
	struct node *list;

	make_heap(16 * MIB);
	list = new_list(2, 0);
	for (int i = 0; i < MANY; i++)
		KGC_MAKE(node_type, .next = list->next);
	return 0;
}

TEST(a_slot_that_was_not_loaded_is_refused)
{
	struct child child;

	run_child(&child, copy_a_raw_slot, NULL);
	EXPECT_EQ(SIGABRT, child.signal);
	EXPECT_TRUE(child_said(&child, "offset 0 of a new struct node was given a raw slot"));
}

TEST_HARNESS_MAIN
