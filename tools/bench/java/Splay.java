// SPDX-License-Identifier: GPL-2.0

/** See workloads/splay.c. */
final class Splay {
    private static final int PAYLOAD_DEPTH = 4;

    private static final class Node {
        Node smaller, greater;
        Tree payload;
        long key;

        Node child(boolean side) {
            return side ? greater : smaller;
        }

        void setChild(boolean side, Node child) {
            if (side)
                greater = child;
            else
                smaller = child;
        }
    }

    private static Node root;
    private static long[] keys;
    private static long draws;

    private static Node splay(Node node, long key) {
        Node smallerTop = null, smallerTip = null, greaterTop = null, greaterTip = null;

        while (key != node.key) {
            boolean side = key > node.key;
            Node next = node.child(side);

            if (next != null && key != next.key && key > next.key == side) {
                node.setChild(side, next.child(!side));
                next.setChild(!side, node);
                node = next;
                next = node.child(side);
            }
            if (next == null)
                break;
            if (side) {
                if (smallerTip != null)
                    smallerTip.greater = node;
                else
                    smallerTop = node;
                smallerTip = node;
            } else {
                if (greaterTip != null)
                    greaterTip.smaller = node;
                else
                    greaterTop = node;
                greaterTip = node;
            }
            node = next;
        }
        if (smallerTip != null) {
            smallerTip.greater = node.smaller;
            node.smaller = smallerTop;
        }
        if (greaterTip != null) {
            greaterTip.smaller = node.greater;
            node.greater = greaterTop;
        }
        return node;
    }

    private static Node insert(Node top, int index) {
        Node node = new Node();
        node.key = keys[index] = Harness.mix(++draws);
        node.payload = Tree.build(PAYLOAD_DEPTH);
        if (top == null)
            return node;
        top = splay(top, node.key);
        boolean side = node.key > top.key;
        node.setChild(side, top.child(side));
        node.setChild(!side, top);
        top.setChild(side, null);
        return node;
    }

    private static Node delete(Node top, long key) {
        Node node = splay(top, key);
        Harness.check(node.key == key, "a key is missing");
        node.payload.consume(PAYLOAD_DEPTH);
        if (node.smaller == null)
            return node.greater;
        top = splay(node.smaller, key);
        top.greater = node.greater;
        return top;
    }

    private static void run(int steps) {
        for (int i = 0; i < steps; i++) {
            int index = Harness.below(Harness.mix(++draws), keys.length);
            root = insert(delete(root, keys[index]), index);
        }
    }

    public static void main(String[] args) {
        Harness.args(args);
        keys = new long[Harness.arg("nodes", 100000)];
        int steps = Harness.arg("steps", 300000);

        for (int i = 0; i < keys.length; i++)
            root = insert(root, i);
        Harness.warmUpInPieces(steps, Splay::run);
        Harness.start();
        run(steps);
        Harness.stop();

        long checksum = 0;
        for (long key : keys) {
            checksum = Harness.mix(checksum + root.key);
            root = delete(root, key);
        }
        Harness.check(root == null, "the tree has too many nodes");
        Harness.finish(checksum);
    }
}
