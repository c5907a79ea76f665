// SPDX-License-Identifier: GPL-2.0

import java.util.Arrays;

/** See workloads/ring.c. */
final class Ring {
    private static final int BUFFER_BYTES = 1024;
    private static final int FILL_VALUES = 251;

    private static byte[][] ring;
    private static float[] latenciesNs;
    private static long pushed;

    private static void push() {
        byte[] buffer = new byte[BUFFER_BYTES];
        Arrays.fill(buffer, (byte) (pushed % FILL_VALUES));
        ring[(int) (pushed++ % ring.length)] = buffer;
    }

    private static void pushTimed(int pushes) {
        long now = System.nanoTime();
        for (int i = 0; i < pushes; i++) {
            long began = now;
            push();
            now = System.nanoTime();
            latenciesNs[i] = now - began;
        }
    }

    private static long checkRing() {
        long sum = 0;
        for (long i = pushed - ring.length; i < pushed; i++) {
            byte[] buffer = ring[(int) (i % ring.length)];
            Harness.check(buffer[0] == (byte) (i % FILL_VALUES)
                          && Arrays.equals(buffer, 1, BUFFER_BYTES, buffer, 0, BUFFER_BYTES - 1),
                          "a buffer is damaged");
            sum += Byte.toUnsignedInt(buffer[0]);
        }
        return sum;
    }

    public static void main(String[] args) {
        Harness.args(args);
        ring = new byte[Harness.arg("buffers", 200000)][];
        int pushes = Harness.arg("pushes", 1000000);

        latenciesNs = new float[pushes];
        while (pushed < ring.length)
            push();
        Harness.warmUpInPieces(pushes, Ring::pushTimed);
        Harness.start();
        pushTimed(pushes);
        Harness.stop();
        Harness.reportLatency(latenciesNs);
        Harness.finish(checkRing());
    }
}
