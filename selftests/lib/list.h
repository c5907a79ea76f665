/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A list whose nodes can be checked, and seen to move.
 */
#ifndef SELFTESTS_LIST_H
#define SELFTESTS_LIST_H

#include "support.h"

struct node {
	KGC_REF(struct node) next;
	KGC_REF(struct node) other;
	uint64_t id;
	uint64_t seal;		/* follows from id; reused memory does not match */
	uint64_t count;		/* for the test to use */
	uintptr_t seen_at;	/* hidden */
};

KGC_DEFINE_TYPE(node_type, struct node, next, other);

#define NODE_BYTES	(KGC_HEADER_BYTES + sizeof(struct node))

struct nodes {
	size_t length;

	KGC_REF(struct node) at[];
};

KGC_DEFINE_FLEX_TYPE(nodes_type, struct nodes, at);

struct node *new_node(uint64_t id);
bool node_intact(const struct node *node, uint64_t id);

/* Whether @node is elsewhere than at its allocation, or at the last call. */
bool node_moved(struct node *node);

/*
 * Numbers @length nodes from 0, with @gaps dead ones after each. The dead are
 * dropped only at the end, so that no cycle can tidy the list up as it grows.
 */
struct node *new_list(size_t length, size_t gaps);
bool list_intact(struct node *head, size_t length);

/* Counts the nodes for which node_moved() is true. */
size_t list_moved(struct node *head);

struct node *list_at(struct node *head, size_t index);

/* An array of empty slots. */
struct nodes *new_nodes(size_t length);

/* Like surviving_bytes(), but it leaves out the buffers that a stale word and a number keep. */
size_t surviving_nodes(void);

/* Makes everything that is live now old, and packs it tightly. */
void promote_all(void);

/* Runs cycles of both kinds, and overwrites the memory that they free. */
void recycle_heap(void);

#endif /* SELFTESTS_LIST_H */
