// SPDX-License-Identifier: GPL-2.0

import java.util.concurrent.atomic.AtomicLong;

/** See workloads/gcbench.c. */
final class Gcbench {
    private static final int LEAST_DEPTH = 4;
    private static final int ARRAY_LENGTH = 500000;

    private static final class Node extends Tree {
        int first, second;
    }

    private static void populate(Tree tree, int depth) {
        if (depth == 0)
            return;
        Tree left = new Node(), right = new Node();
        tree.adopt(left, right);
        populate(left, depth - 1);
        populate(right, depth - 1);
    }

    private static Tree buildTopDown(int depth) {
        Tree tree = new Node();
        populate(tree, depth);
        return tree;
    }

    private static Tree buildBottomUp(int depth) {
        if (depth == 0)
            return new Node();
        Tree left = buildBottomUp(depth - 1), right = buildBottomUp(depth - 1);
        return new Node().adopt(left, right);
    }

    private static void useTree(boolean topDown, int depth, boolean check) {
        Tree tree = topDown ? buildTopDown(depth) : buildBottomUp(depth);
        if (check)
            tree.consume(depth);
    }

    private static long runRound(int mostDepth) {
        int stretchDepth = mostDepth + 2;
        long nodes = Tree.nodes(stretchDepth);

        useTree(false, stretchDepth, true);
        Tree longLived = buildTopDown(mostDepth);
        double[] array = new double[ARRAY_LENGTH];
        for (int i = 0; i < ARRAY_LENGTH / 2; i++)
            array[i] = 1.0 / (i + 1);

        for (int depth = LEAST_DEPTH; depth <= mostDepth; depth += 2) {
            long count = 2 * Tree.nodes(stretchDepth) / Tree.nodes(depth);
            for (long i = 1; i <= count; i++)
                useTree(true, depth, i == count);
            for (long i = 1; i <= count; i++)
                useTree(false, depth, i == count);
            nodes += 2 * count * Tree.nodes(depth);
        }

        for (int i = 0; i < ARRAY_LENGTH / 2; i += 1000)
            Harness.check(array[i] == 1.0 / (i + 1), "the array has changed");
        return nodes + longLived.consume(mostDepth);
    }

    private static long run(int threads, int depth, int rounds) {
        AtomicLong nodes = new AtomicLong();
        Harness.parallel(threads, index -> {
            for (int i = 0; i < rounds; i++)
                nodes.addAndGet(runRound(depth));
        });
        return nodes.get();
    }

    public static void main(String[] args) {
        Harness.args(args);
        int threads = Harness.arg("threads", 1);
        int depth = Harness.arg("depth", 16);
        int rounds = Harness.arg("rounds", 3);

        run(threads, depth, Harness.warmup(rounds));
        Harness.start();
        long nodes = run(threads, depth, rounds);
        Harness.stop();
        Harness.finish(nodes);
    }
}
