// SPDX-License-Identifier: GPL-2.0
/*
 * A splay tree whose nodes each carry a small tree. A step removes a random node
 * and inserts a new one; both rewrite the links of old nodes all along a path.
 */
#include "tree.h"

#define PAYLOAD_DEPTH	4

struct node {
	HEAP_REF(struct node) child[2];
	HEAP_REF(struct tree) payload;
	int64_t key;
};

HEAP_DEFINE_TYPE(node_type, struct node, child, payload);

static long nodes;
static int64_t *keys;
static uint64_t draws;

static int side_of(const struct node *node, int64_t key)
{
	return key > node->key;
}

/* Top-down. Returns the new root: the node with @key, or else a neighbour. */
static struct node *splay(struct node *node, int64_t key)
{
	/* The trees of smaller and greater keys, and where each grows. */
	struct node *top[2] = { NULL, NULL }, *tip[2] = { NULL, NULL };

	while (key != node->key) {
		int side = side_of(node, key);
		struct node *next = heap_load(&node->child[side]);

		if (next && key != next->key && side_of(next, key) == side) {
			heap_store(&node->child[side], heap_load(&next->child[!side]));
			heap_store(&next->child[!side], node);
			node = next;
			next = heap_load(&node->child[side]);
		}
		if (!next)
			break;
		if (tip[!side])
			heap_store(&tip[!side]->child[side], node);
		else
			top[!side] = node;
		tip[!side] = node;
		node = next;
	}
	for (int side = 0; side < 2; side++) {
		if (!tip[side])
			continue;
		heap_store(&tip[side]->child[!side], heap_load(&node->child[side]));
		heap_store(&node->child[side], top[side]);
	}
	return node;
}

/* Adds a node with a new key, which is noted in keys[@index]. */
static struct node *insert(struct node *root, long index)
{
	struct node *node = heap_new(&node_type);
	int side;

	node->key = bench_mix(++draws);
	keys[index] = node->key;
	heap_store(&node->payload, tree_build(PAYLOAD_DEPTH));
	if (!root)
		return node;
	root = splay(root, node->key);
	side = side_of(root, node->key);
	heap_store(&node->child[side], heap_load(&root->child[side]));
	heap_store(&node->child[!side], root);
	heap_store(&root->child[side], NULL);
	return node;
}

static struct node *delete(struct node *root, int64_t key)
{
	struct node *node = splay(root, key);
	struct node *smaller = heap_load(&node->child[0]), *greater = heap_load(&node->child[1]);

	bench_check(node->key == key, "a key is missing");
	tree_consume(heap_load(&node->payload), PAYLOAD_DEPTH);
	heap_free(node);
	if (!smaller)
		return greater;
	root = splay(smaller, key);
	heap_store(&root->child[1], greater);
	return root;
}

static struct node *run(struct node *root, long steps)
{
	while (steps--) {
		long index = bench_below(bench_mix(++draws), nodes);

		root = insert(delete(root, keys[index]), index);
	}
	return root;
}

int main(int argc, char **argv)
{
	struct node *root = NULL;
	uint64_t checksum = 0;
	long steps;

	bench_args(argc, argv);
	nodes = bench_arg("nodes", 100000, 1, INT32_MAX);
	steps = bench_arg("steps", 300000, 1, INT32_MAX);
	bench_create_heap(240);

	keys = bench_table(nodes, sizeof(*keys));
	for (long i = 0; i < nodes; i++)
		root = insert(root, i);
	root = run(root, bench_warmup(steps));
	bench_start();
	root = run(root, steps);
	bench_stop();

	/* The order of the roots depends on the tree's whole shape. */
	for (long i = 0; i < nodes; i++) {
		checksum = bench_mix(checksum + root->key);
		root = delete(root, keys[i]);
	}
	bench_check(!root, "the tree has too many nodes");
	return bench_finish(steps * (1 + tree_nodes(PAYLOAD_DEPTH)), checksum);
}
