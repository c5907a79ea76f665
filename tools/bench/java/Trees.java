// SPDX-License-Identifier: GPL-2.0

/** See workloads/trees.c. */
final class Trees {
    private static final int LEAST_DEPTH = 4;

    private static long useTree(int depth) {
        return Tree.build(depth).consume(depth);
    }

    private static long run(int mostDepth, boolean warmingUp) {
        long nodes = useTree(mostDepth + 1);
        Tree longLived = Tree.build(mostDepth);

        for (int depth = LEAST_DEPTH; depth <= mostDepth; depth += 2) {
            long count = 1L << (mostDepth - depth + LEAST_DEPTH);
            for (long i = warmingUp ? Harness.warmup(count) : count; i > 0; i--)
                nodes += useTree(depth);
        }
        return nodes + longLived.consume(mostDepth);
    }

    public static void main(String[] args) {
        Harness.args(args);
        int depth = Harness.arg("depth", 20);

        run(depth, true);
        Harness.start();
        long nodes = run(depth, false);
        Harness.stop();
        Harness.finish(nodes);
    }
}
