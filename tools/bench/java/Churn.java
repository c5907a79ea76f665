// SPDX-License-Identifier: GPL-2.0

import java.util.concurrent.Phaser;

/** See workloads/churn.c. */
final class Churn {
    private static final int CHAIN_ITEMS = 8;
    private static final int BATCH_REQUESTS = 16;
    private static final int REPLACE_ONE_IN = 8;

    private record Item(Item next, long chain, long stamp, long position) {
    }

    private static int threads, rate, chainsEach;
    private static Item[] heads;
    private static long[] requests, stampSums;
    private static float[] latenciesNs;

    private static Item buildChain(long chain, long stamp) {
        Item first = null;
        for (int position = CHAIN_ITEMS - 1; position >= 0; position--)
            first = new Item(first, chain, stamp, position);
        return first;
    }

    private static long walkChain(Item item, long chain) {
        long stamp = item.stamp, position = 0, wrong = 0;
        for (; item != null; item = item.next)
            wrong |= (item.chain ^ chain) | (item.stamp ^ stamp) | (item.position ^ position++);
        Harness.check(wrong == 0 && position == CHAIN_ITEMS, "a chain is damaged");
        return stamp;
    }

    /** Returns the change in the sum of the stamps. */
    private static long serveBatch(int index, long served) {
        long change = 0;
        for (int i = 1; i <= BATCH_REQUESTS; i++) {
            long random = Harness.mix((served + i) * threads + index);
            int chain = index * chainsEach + Harness.below(random, chainsEach);
            long oldStamp = walkChain(heads[chain], chain);
            Item fresh = buildChain(chain, random);

            if (random % REPLACE_ONE_IN == 0) {
                heads[chain] = fresh;
                change += random - oldStamp;
            }
        }
        return change;
    }

    private static void serve(int index, int batches) {
        long served = requests[index], stampSum = stampSums[index];
        long opened = System.nanoTime(), now = opened;

        for (int batch = 0; batch < batches; batch++) {
            long arrival = rate != 0 ? opened + batch * 1000000000L / rate : now;
            while (now < arrival)
                now = System.nanoTime();
            stampSum += serveBatch(index, served);
            served += BATCH_REQUESTS;
            now = System.nanoTime();
            latenciesNs[index * batches + batch] = now - arrival;
        }
        requests[index] = served;
        stampSums[index] = stampSum;
    }

    private static void serveAll(int batchesEach) {
        Harness.parallel(threads, index -> serve(index, batchesEach));
    }

    private static long checkChains() {
        long found = 0, expected = 0;
        for (int chain = 0; chain < heads.length; chain++)
            found += walkChain(heads[chain], chain);
        for (long sum : stampSums)
            expected += sum;
        Harness.check(found == expected, "a replacement was lost");
        return found;
    }

    public static void main(String[] args) {
        Harness.args(args);
        threads = Harness.arg("threads", 1);
        int sleepers = Harness.arg("sleepers", 0);
        chainsEach = Harness.arg("chains", 500000) / threads;
        int batchesEach = Harness.arg("batches", 500000) / threads;
        rate = Harness.arg("rate", 0);

        latenciesNs = new float[threads * batchesEach];
        requests = new long[threads];
        stampSums = new long[threads];
        heads = new Item[threads * chainsEach];
        for (int chain = 0; chain < heads.length; chain++)
            heads[chain] = buildChain(chain, 0);

        Phaser barrier = new Phaser(1 + sleepers);
        Harness.parallel(1 + sleepers, index -> {
            Item held = buildChain(index, index);
            barrier.arriveAndAwaitAdvance();
            if (index == 0) {
                Harness.warmUpInPieces(batchesEach, Churn::serveAll);
                Harness.start();
                serveAll(batchesEach);
                Harness.stop();
            }
            barrier.arriveAndAwaitAdvance();
            walkChain(held, index);
        });
        Harness.reportLatency(latenciesNs);
        Harness.finish(checkChains());
    }
}
