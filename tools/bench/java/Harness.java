// SPDX-License-Identifier: GPL-2.0

import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntConsumer;

/** The counterpart of harness.c. The heap's limit is -Xmx, and not an argument. */
final class Harness {
    private static final double[] PERCENTILES = {
        50, 70, 90, 97, 99, 99.7, 99.9, 99.97, 99.99, 99.997, 99.999
    };

    private static final Map<String, Integer> arguments = new HashMap<>();
    private static final StringBuilder line = new StringBuilder("{");
    private static int warmupPercent;
    private static long startedNs, startedCpuNs;

    static void args(String[] words) {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        for (String word : words) {
            String[] parts = word.split("=");
            check(parts.length == 2, "an argument is NAME=NUMBER");
            arguments.put(parts[0], Integer.valueOf(parts[1]));
        }
        warmupPercent = arg("warmup", 10);
        // Loads the classes that it needs, outside the timed section.
        cpuNs();
    }

    static int arg(String name, int fallback) {
        int value = arguments.getOrDefault(name, fallback);
        arguments.remove(name);
        report(name, value);
        return value;
    }

    static int warmup(long timed) {
        return (int) ((timed * warmupPercent + 99) / 100);
    }

    /** Compiled code that has never seen its loop end is thrown away when it does. */
    static void warmUpInPieces(int timed, IntConsumer repeat) {
        int total = warmup(timed), piece = total / 16 + 1;
        for (int left = total; left > 0; left -= piece)
            repeat.accept(Math.min(left, piece));
    }

    static void check(boolean holds, String otherwise) {
        if (!holds)
            throw new IllegalStateException(otherwise);
    }

    private static long cpuNs() {
        String path = System.getenv("KGC_BENCH_CPU_STAT");
        if (path == null)
            return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
        try {
            return 1000 * Long.parseLong(Files.readAllLines(Path.of(path)).get(0).split(" ")[1]);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    static void start() {
        check(arguments.isEmpty(), "unknown argument");
        startedCpuNs = cpuNs();
        startedNs = System.nanoTime();
    }

    static void stop() {
        report("wall_s", (System.nanoTime() - startedNs) / 1e9);
        report("cpu_s", (cpuNs() - startedCpuNs) / 1e9);
    }

    static void parallel(int threads, IntConsumer body) {
        Thread[] workers = new Thread[threads];
        for (int i = 1; i < threads; i++) {
            int index = i;
            workers[i] = Thread.ofPlatform().start(() -> body.accept(index));
        }
        body.accept(0);
        try {
            for (int i = 1; i < threads; i++)
                workers[i].join();
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static long mix(long x) {
        x *= 0x9e3779b97f4a7c15L;
        x ^= x >>> 32;
        x *= 0xd6e8feb86659fd93L;
        return x ^ x >>> 32;
    }

    static int below(long random, int bound) {
        return (int) ((random >>> 32) * bound >>> 32);
    }

    static void report(String name, double value) {
        line.append('"').append(name).append("\": ").append(value).append(", ");
    }

    static void reportLatency(float[] samplesNs) {
        Arrays.sort(samplesNs);
        for (double percentile : PERCENTILES) {
            String label = BigDecimal.valueOf(percentile).stripTrailingZeros().toPlainString();
            report("p" + label + "_ms", samplesNs[(int) (samplesNs.length * percentile / 100)] / 1e6);
        }
        report("worst_ms", samplesNs[samplesNs.length - 1] / 1e6);
    }

    static void finish(long checksum) {
        System.out.println(line + "\"checksum\": \"" + Long.toHexString(checksum) + "\"}");
    }
}
