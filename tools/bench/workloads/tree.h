/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Complete binary trees. TREE_HAS_DATA gives each node GCBench's two integers.
 */
#ifndef BENCH_TREE_H
#define BENCH_TREE_H

#include "../heap/heap.h"

struct tree {
	HEAP_REF(struct tree) left;
	HEAP_REF(struct tree) right;
#ifdef TREE_HAS_DATA
	int data[2];
#endif
};

HEAP_DEFINE_TYPE(tree_type, struct tree, left, right);

static inline long tree_nodes(long depth)
{
	return (2L << depth) - 1;
}

static inline struct tree *tree_join(struct tree *left, struct tree *right)
{
#ifdef heap_try_make
	return heap_checked(heap_try_make(tree_type, .left = { left }, .right = { right }));
#else
	struct tree *tree = heap_new(&tree_type);

	heap_store(&tree->left, left);
	heap_store(&tree->right, right);
	return tree;
#endif
}

/* Children before their parent. */
static struct tree *tree_build(long depth)
{
	struct tree *left;

	if (!depth)
		return heap_new(&tree_type);
	left = tree_build(depth - 1);
	return tree_join(left, tree_build(depth - 1));
}

static long tree_count(struct tree *tree)
{
	struct tree *left = heap_load(&tree->left);

	return left ? 1 + tree_count(left) + tree_count(heap_load(&tree->right)) : 1;
}

static inline void tree_free(struct tree *tree)
{
	if (!HEAP_IS_MANUAL)
		return;
	if (heap_load(&tree->left)) {
		tree_free(heap_load(&tree->left));
		tree_free(heap_load(&tree->right));
	}
	heap_free(tree);
}

/* Checks the tree and lets it go. Returns the number of nodes. */
static inline long tree_consume(struct tree *tree, long depth)
{
	long nodes = tree_count(tree);

	bench_check(nodes == tree_nodes(depth), "a tree has the wrong size");
	tree_free(tree);
	return nodes;
}

#endif
