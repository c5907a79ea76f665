// SPDX-License-Identifier: GPL-2.0

/** See workloads/tree.h. */
class Tree {
    Tree left, right;

    static long nodes(int depth) {
        return (2L << depth) - 1;
    }

    static Tree build(int depth) {
        if (depth == 0)
            return new Tree();
        Tree left = build(depth - 1), right = build(depth - 1);
        return new Tree().adopt(left, right);
    }

    final Tree adopt(Tree left, Tree right) {
        this.left = left;
        this.right = right;
        return this;
    }

    private long count() {
        return left == null ? 1 : 1 + left.count() + right.count();
    }

    final long consume(int depth) {
        long nodes = count();
        Harness.check(nodes == nodes(depth), "a tree has the wrong size");
        return nodes;
    }
}
