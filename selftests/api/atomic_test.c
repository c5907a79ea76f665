// SPDX-License-Identifier: GPL-2.0
/*
 * Compare-and-swap and exchange on slots.
 */
#include "lib/soak.h"
#include "lib/test.h"
#include "lib/watch.h"

TEST(cas_fails_only_for_another_object)
{
	struct node *holder, *first, *second;

	make_heap(16 * MIB);
	holder = new_node(0);
	first = new_node(1);
	second = new_node(2);
	EXPECT_FALSE(kgc_cas(&holder->next, first, second));
	EXPECT_TRUE(kgc_cas(&holder->next, NULL, first));
	EXPECT_FALSE(kgc_cas(&holder->next, NULL, second));
	EXPECT_FALSE(kgc_cas(&holder->next, second, NULL));
	EXPECT_EQ(first, kgc_exchange(&holder->next, second));
	EXPECT_TRUE(kgc_cas(&holder->next, second, NULL));
	EXPECT_EQ(NULL, kgc_exchange(&holder->next, NULL));
}

/* @stale has the same nodes as @nodes, and has not been loaded from since they moved. */
static NOINLINE size_t swap_for_copies(struct nodes *nodes, struct nodes *stale)
{
	size_t moved = 0;

	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = kgc_load(&nodes->at[i]);
		struct node *copy = new_node(i);

		CHECK(node_intact(node, i));
		if (i % 2)
			CHECK(kgc_cas(&stale->at[i], node, copy));
		else
			CHECK(kgc_exchange(&stale->at[i], copy) == node);
		kgc_store(&nodes->at[i], copy);
		moved += node_moved(node);
	}
	return moved;
}

TEST(a_stale_colour_makes_no_difference)
{
	struct nodes *nodes, *stale;

	make_heap(16 * MIB);
	nodes = watch_new_nodes(new_watch());
	stale = kgc_clone(nodes);
	collect_minor(1);
	EXPECT_GE(swap_for_copies(nodes, stale), WATCHED - STRAYS);
	promote_all();
	ASSERT_EQ(0, kgc_trim());
	EXPECT_GE(swap_for_copies(nodes, stale), WATCHED - STRAYS);
}

TEST(a_swap_into_an_old_slot_keeps_a_young_object)
{
	struct nodes *nodes;

	make_heap(16 * MIB);
	nodes = new_nodes(WATCHED);
	promote_all();
	collect_minor(2);
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_TRUE(kgc_cas(&nodes->at[i], NULL, new_node(i)));
	recycle_heap();
	for (size_t i = 0; i < WATCHED; i++)
		ASSERT_TRUE(node_intact(kgc_load(&nodes->at[i]), i));
}

#define BACKLOG		500

/* A lock-free queue that starts with a dummy. A collector rules out the ABA problem. */
struct queue {
	KGC_REF(struct node) head;
	KGC_REF(struct node) tail;
	KGC_REF(struct node) own[SOAK_THREADS];
	uint64_t put[SOAK_THREADS];
	uint64_t sum_taken[SOAK_THREADS];
};

KGC_DEFINE_TYPE(queue_type, struct queue, head, tail, own);

static void put(struct queue *queue, struct node *node)
{
	for (;;) {
		struct node *tail = kgc_load(&queue->tail);
		bool linked = kgc_cas(&tail->next, NULL, node);

		kgc_cas(&queue->tail, tail, kgc_load(&tail->next));
		if (linked)
			return;
	}
}

/*
 * A node that has left points at itself, or a stale pointer to it would keep every
 * later one. The backlog keeps the tail far from such nodes.
 */
static struct node *take(struct queue *queue)
{
	for (;;) {
		struct node *head = kgc_load(&queue->head);
		struct node *next = kgc_load(&head->next);

		if (!next)
			return NULL;
		if (next != head && kgc_cas(&queue->head, head, next)) {
			kgc_store(&head->next, head);
			return next;
		}
	}
}

static void put_and_take(struct soaker *soaker)
{
	struct queue *queue = soaker->shared;
	int me = soaker->index;
	struct node *node = new_node(++queue->put[me]);

	put(queue, node);
	/* No other thread writes this slot, so only the collector could make it fail. */
	CHECK(kgc_cas(&queue->own[me], kgc_load(&queue->own[me]), node));
	if (queue->put[me] <= BACKLOG)
		return;
	node = take(queue);
	CHECK(node_intact(node, node->id));
	queue->sum_taken[me] += node->id;
}

TEST(a_lock_free_queue_loses_nothing_in_any_phase)
{
	uint64_t missing = 0;
	struct queue *queue;
	struct node *node;

	make_heap(soak_heap_bytes());
	queue = kgc_new(&queue_type);
	kgc_store(&queue->head, new_node(0));
	kgc_copy_refs(&queue->tail, &queue->head, 1);
	soak(put_and_take, queue);

	for (int i = 0; i < SOAK_THREADS; i++)
		missing += queue->put[i] * (queue->put[i] + 1) / 2 - queue->sum_taken[i];
	while ((node = take(queue)))
		missing -= node->id;
	EXPECT_EQ(0, missing);
}

#define TOKENS	4096

/* Carries a node from slot to slot, hiding it from a marker unless swaps are logged. */
static void pass_on(struct soaker *soaker)
{
	struct nodes *nodes = soaker->shared;
	size_t hand = TOKENS - 1 - soaker->index;
	struct node *node = kgc_exchange(&nodes->at[hand], NULL);

	node = kgc_exchange(&nodes->at[soak_pick(soaker, TOKENS - SOAK_THREADS)], node);
	CHECK(node_intact(node, node->id));
	if (!soak_pick(soaker, 64))
		node = new_node(node->id);
	CHECK(kgc_cas(&nodes->at[hand], NULL, node));
}

TEST(exchange_neither_loses_nor_repeats_in_any_phase)
{
	bool seen[TOKENS] = { 0 };
	struct nodes *nodes;

	make_heap(soak_heap_bytes());
	nodes = new_nodes(TOKENS);
	for (size_t i = 0; i < TOKENS; i++)
		kgc_store(&nodes->at[i], new_node(i));
	soak(pass_on, nodes);
	for (size_t i = 0; i < TOKENS; i++) {
		struct node *node = kgc_load(&nodes->at[i]);

		ASSERT_TRUE(node_intact(node, node->id) && !seen[node->id]);
		seen[node->id] = true;
	}
}

TEST_HARNESS_MAIN
