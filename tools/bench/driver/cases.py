# SPDX-License-Identifier: GPL-2.0
"""What is measured: the peers with their settings, and the cases with their sizes."""

from dataclasses import dataclass, field
from pathlib import Path

NATIVE, GUEST = "native", "guest"
NATIVE_WRAPPER = ["tools/kgc-native", "--"]
UNCACHED_LIBRARY = "build/native/uncached/libkgc-native.so"

# With its defaults, with min_bytes at the limit, which is how the peers get their heaps, and with
# its defaults and KGC_MAKE().
KGC = ("kgc", "kgc-fixed", "kgc-make")
C_PEERS = (*KGC, "bdwgc", "bdwgc-inline", "malloc", "mimalloc")
JVM_OPTIONS = {
    "zgc": ["-XX:+UseZGC"],
    "shenandoah": ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
    "g1": ["-XX:+UseG1GC"],
}
PEERS = C_PEERS + tuple(JVM_OPTIONS)

# Compact headers make an object as large as it is in kgc.
EVERY_JVM = ["-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages",
             "-XX:+UseCompactObjectHeaders", "-XX:-UsePerfData", "-Xlog:disable"]

# Huge pages, also where the kernel gives them only on request.
ENVIRONMENT = {
    "malloc": ["GLIBC_TUNABLES=glibc.malloc.hugetlb=1"],
    "mimalloc": ["MIMALLOC_LARGE_OS_PAGES=1"],
}

# In percent. The JVM's compilers need longer when they are emulated.
SMALL_WARMUP = 30

Sizes = dict[str, int]


@dataclass(frozen=True)
class Case:
    """A program at one size. It runs in the guest only if it has small sizes."""

    name: str
    program: str
    sizes: Sizes
    small: Sizes = field(default_factory=dict)
    peers: tuple[str, ...] = PEERS
    # The peers that a latency target compares, which get more runs.
    tail_peers: tuple[str, ...] = ()
    # Another native build to run on.
    library: str = ""

    def arguments(self, small: bool) -> Sizes:
        if small and self.small:
            return self.sizes | self.small | {"warmup": SMALL_WARMUP}
        return dict(self.sizes)


def probe(name: str, program: str, library: str = "", **sizes: int) -> Case:
    return Case(name, program, sizes, peers=("kgc",), library=library)


TAIL = (*KGC, "bdwgc", "malloc", "zgc")
LOX = "lox"

CASES = [
    Case("trees", "trees", dict(depth=20, heap=384), dict(depth=17, heap=96)),
    Case("churn", "churn", dict(chains=500_000, batches=500_000, heap=400),
         dict(chains=125_000, batches=40_000, heap=100), tail_peers=TAIL),
    Case("gcbench", "gcbench", dict(threads=1, rounds=3, heap=36), dict(rounds=1)),
    Case("gcbench-2", "gcbench", dict(threads=2, rounds=3, heap=72), dict(rounds=1)),
    Case("ring", "ring", dict(buffers=200_000, pushes=1_000_000, heap=512),
         dict(buffers=50_000, pushes=250_000, heap=128), tail_peers=TAIL),
    Case("splay", "splay", dict(nodes=100_000, steps=300_000, heap=240),
         dict(nodes=25_000, steps=50_000, heap=60)),
    Case("churn-rate", "churn", dict(chains=500_000, batches=80_000, rate=20_000, heap=400),
         peers=(*KGC, "bdwgc", "malloc", *JVM_OPTIONS)),
    Case("churn-tenth", "churn", dict(chains=50_000, batches=500_000, heap=40),
         peers=KGC, tail_peers=TAIL),
    Case("churn-tight", "churn", dict(chains=50_000, batches=500_000, heap=26), peers=KGC),
    Case("churn-crowd", "churn",
         dict(chains=500_000, batches=200_000, threads=8, sleepers=200, heap=400),
         peers=(*KGC, "malloc", "zgc"), tail_peers=(*KGC, "zgc")),
    *(Case(f"buffers-{kib}k", "buffers", dict(kib=kib, total=8192, heap=256), dict(total=1024),
           peers=("kgc", "bdwgc", "malloc")) for kib in (64, 256, 1024, 8192)),
    probe("walk-cached", "walk", nodes=1000, laps=20_000),
    probe("walk-ordered", "walk", nodes=4_000_000),
    probe("walk-shuffled", "walk", nodes=2_000_000, shuffle=1),
    probe("minor-1x", "minor", old=16),
    probe("minor-10x", "minor", old=160),
    probe("full-1x", "full", live=16),
    probe("full-10x", "full", live=160),
    probe("workers-1", "full", live=48, sparse=4, workers=1),
    probe("workers-2", "full", live=48, sparse=4, workers=2),
    probe("uncached-1", "full", UNCACHED_LIBRARY, live=48, sparse=4, workers=1),
    probe("uncached-2", "full", UNCACHED_LIBRARY, live=48, sparse=4, workers=2),
    probe("parked-none", "coroutines", parked=0),
    probe("parked-100k", "coroutines", parked=100_000),
    probe("cards-1x", "cards", old=100),
    probe("cards-10x", "cards", old=1000),
    probe("snapshot-1x", "snapshot", objects=10_000_000),
    probe("snapshot-10x", "snapshot", objects=100_000_000, rounds=1),
    probe("snapshot-quiet", "snapshot", objects=10_000_000, rate=0),
    *(Case(f"lox-{script.stem}", LOX, {}, peers=("kgc", "bdwgc"))
      for script in sorted(Path(__file__).parent.parent.glob("lox/*.lox"))),
]


def default_runs(case: Case, peer: str, instrument: str) -> int:
    if instrument == NATIVE:
        return 5 if peer in case.tail_peers else 3
    if peer in (*KGC, "bdwgc", "bdwgc-inline"):
        return 5 if case.name in ("trees", "churn") else 3
    return 1


def executable(case: Case, peer: str) -> str:
    """The file that make has to build."""
    if peer in JVM_OPTIONS:
        return "build/bench/java/Harness.class"
    if case.program == LOX and peer == "kgc":
        return "build/samples/lox"
    return f"build/bench/{case.program}-{peer.removesuffix('-fixed')}"


def command(case: Case, peer: str, sizes: Sizes, instrument: str, jdk: str) -> list[str]:
    sizes = dict(sizes)
    workers = sizes.pop("workers", 0)
    if peer in JVM_OPTIONS:
        heap = sizes.pop("heap")
        words = [f"{jdk}/bin/java", *JVM_OPTIONS[peer], *EVERY_JVM, f"-Xms{heap}m", f"-Xmx{heap}m",
                 "-cp", "build/bench/java", case.program.capitalize()]
    else:
        words = [executable(case, peer)]

    if case.program == LOX:
        words.append(f"tools/bench/lox/{case.name.removeprefix('lox-')}.lox")
    else:
        words += [f"{name}={value}" for name, value in sizes.items()]

    options = [f"workers={workers}"] if peer in KGC and workers else []
    if peer == "kgc-fixed":
        options.append(f"min={sizes['heap']}M")
    if options:
        words = ["env", f"KGC_OPTIONS={','.join(options)}", *words]
    if case.library:
        words = ["env", f"LD_PRELOAD={case.library}", *words]
    elif peer in KGC and instrument == NATIVE:
        words = [*NATIVE_WRAPPER, *words]
    return ["env", *ENVIRONMENT[peer], *words] if peer in ENVIRONMENT else words
