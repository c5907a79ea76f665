// SPDX-License-Identifier: GPL-2.0
#include "list.h"

static uint64_t seal_of(uint64_t id)
{
	return (id + 1) * 0x9e3779b97f4a7c15 | 1ULL << 63;
}

struct node *new_node(uint64_t id)
{
	struct node *node = kgc_new(&node_type);

	CHECK(node);
	node->id = id;
	node->seal = seal_of(id);
	node->seen_at = hide(node);
	return node;
}

bool node_intact(const struct node *node, uint64_t id)
{
	return node && node->id == id && node->seal == seal_of(id) &&
	       kgc_size(node) == sizeof(*node);
}

bool node_moved(struct node *node)
{
	uintptr_t before = node->seen_at;

	node->seen_at = hide(node);
	return node->seen_at != before;
}

struct node *new_list(size_t length, size_t gaps)
{
	struct node *head = NULL;

	for (size_t id = length; id--;) {
		struct node *node = new_node(id);

		kgc_store(&node->next, head);
		head = node;
		for (size_t i = 0; i < gaps; i++) {
			struct node *filler = new_node(id);

			kgc_store(&filler->other, kgc_load(&node->other));
			kgc_store(&node->other, filler);
		}
	}
	for (struct node *node = head; gaps && node; node = kgc_load(&node->next)) {
		kgc_store(&node->other, NULL);
		node_moved(node);
	}
	return head;
}

bool list_intact(struct node *head, size_t length)
{
	for (size_t id = 0; id < length; id++) {
		if (!node_intact(head, id))
			return false;
		head = kgc_load(&head->next);
	}
	return !head;
}

size_t list_moved(struct node *head)
{
	size_t moved = 0;

	for (; head; head = kgc_load(&head->next))
		moved += node_moved(head);
	return moved;
}

struct node *list_at(struct node *head, size_t index)
{
	while (index--)
		head = kgc_load(&head->next);
	return head;
}

struct nodes *new_nodes(size_t length)
{
	struct nodes *nodes = kgc_new_flex(&nodes_type, length);

	CHECK(nodes);
	nodes->length = length;
	return nodes;
}

static int count_node(void *node, void *count)
{
	++*(size_t *)count;
	return 0;
}

size_t surviving_nodes(void)
{
	size_t count = 0;

	surviving_bytes();
	CHECK(!kgc_walk(&node_type, count_node, &count));
	return count;
}

void promote_all(void)
{
	CHECK(!kgc_trim());
	CHECK(heap_stats().bytes_old == heap_stats().bytes_live);
}

void recycle_heap(void)
{
	for (int round = 0; round < 2; round++) {
		collect_minor(1);
		make_garbage(MIB / 2);
		collect_full(1);
		make_garbage(MIB / 2);
	}
}
