# SPDX-License-Identifier: GPL-2.0
"""The project's targets, each a ratio of medians within one run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from cases import CASES, GUEST, LOX, NATIVE
from results import Results

BUFFERS = [case.name for case in CASES if case.program == "buffers"]
WORKLOADS = [case.name for case in CASES if case.small and case.name not in BUFFERS]
TAIL, WORST = "p99.99_ms", "worst_ms"
WORDS = {"wall_s": "time", TAIL: "99.99th percentile", WORST: "worst"}


@dataclass
class Target:
    """A figure that was not measured is NaN, and so is whatever is computed from it."""

    instrument: str
    what: str
    measured: float
    bound: float
    at_least: bool = False

    def met(self) -> bool:
        return self.measured >= self.bound if self.at_least else self.measured <= self.bound


@dataclass
class Medians:
    results: Results
    instrument: str
    kgc: str

    def of(self, case: str, figure: str, peer: str = "") -> float:
        summary = self.results.summary(self.instrument, case, peer or self.kgc, figure)
        return summary.median if summary else math.nan

    def ratio(self, case: str, figure: str, peer: str, other_peer: str) -> float:
        return self.of(case, figure, peer) / (self.of(case, figure, other_peer) or math.nan)

    def against_peer(self, case: str, figure: str, peer: str, bound: float) -> Target:
        return Target(self.instrument, f"{case}: {WORDS[figure]}, kgc / {peer}",
                      self.ratio(case, figure, self.kgc, peer), bound)

    def between_cases(self, what: str, figure: str, case: str, base: str, bound: float,
                      at_least: bool = False) -> Target:
        return Target(self.instrument, what,
                      self.of(case, figure) / (self.of(base, figure) or math.nan), bound, at_least)

    def tail(self, case: str, figure: str, peer: str, bound: float, mallocs: float) -> Target:
        """The machine's own noise, as malloc shows it, can raise the bound."""
        target = self.against_peer(case, figure, peer, bound)
        floor = mallocs * self.ratio(case, figure, "malloc", peer)
        if floor > bound:
            target.bound = floor
            target.what += f" ({bound} raised to {mallocs:g} x malloc)"
        return target


def throughput(native: Medians) -> Iterator[Target]:
    for case, peer, bound in [("trees", "bdwgc", 0.5), ("trees", "zgc", 1.0),
                              ("churn", "bdwgc", 1.0), ("churn", "zgc", 0.7),
                              ("gcbench", "bdwgc", 0.6), ("gcbench-2", "bdwgc", 0.6)]:
        yield native.against_peer(case, "wall_s", peer, bound)


def against_the_best(native: Medians) -> Iterator[Target]:
    fastest = ("g1", "zgc", "mimalloc")
    for case, peers, bound, in_one_step in [
            ("trees", fastest, 1.0, 0.85), ("gcbench", fastest, 1.0, 0.85),
            *((case, ("g1",), 1.15, 1.0) for case in ("churn", "splay", "gcbench-2"))]:
        ratios = [native.ratio(case, "wall_s", native.kgc, peer) for peer in peers]
        yield Target(NATIVE, f"{case}: time, kgc / best of {', '.join(peers)} "
                     f"({in_one_step:g} for kgc-make)",
                     math.nan if any(map(math.isnan, ratios)) else max(ratios),
                     in_one_step if native.kgc == "kgc-make" else bound)


def lox(native: Medians) -> Iterator[Target]:
    for case in (case.name for case in CASES if case.program == LOX):
        yield native.against_peer(case, "wall_s", "bdwgc", 1.0)
        yield Target(NATIVE, f"{case}: peak less 4 MiB, kgc / bdwgc",
                     (native.of(case, "peak_mib") - 4) / native.of(case, "peak_mib", "bdwgc"), 1.5)


def buffers(medians: Medians) -> Iterator[Target]:
    for case in BUFFERS:
        yield medians.against_peer(case, "wall_s", "bdwgc", 2.0)


def latency(native: Medians) -> Iterator[Target]:
    yield native.tail("churn", TAIL, "zgc", 0.1, mallocs=2)
    yield native.against_peer("ring", TAIL, "zgc", 0.5)
    for case in ("churn", "ring"):
        yield native.against_peer(case, WORST, "zgc", 0.1)
        yield native.tail(case, WORST, "bdwgc", 0.02, mallocs=1)
    yield native.between_cases("churn: 99.99th percentile, 10 x the live data", TAIL,
                               "churn", "churn-tenth", 2)
    yield native.between_cases("churn: time, a heap 60% live / 40%", "wall_s",
                               "churn-tight", "churn-tenth", 2)
    for figure in (TAIL, WORST):
        yield native.against_peer("churn-crowd", figure, "zgc", 1.0)


def costs(native: Medians) -> Iterator[Target]:
    yield Target(NATIVE, "instructions in a load, once the TLS offset is in a register",
                 native.results.load_instructions or math.nan, 5)
    for case in ("walk-cached", "walk-ordered", "walk-shuffled"):
        yield Target(NATIVE, f"{case}: slots / plain pointers", native.of(case, "walk_ratio"), 1.1)
    for case in WORKLOADS:
        yield Target(NATIVE, f"{case}: ioctls per 1000 allocations",
                     1000 * native.of(case, "ioctls") / native.of(case, "allocations"), 1)
    yield native.between_cases("minor cycle, 10 x the old generation", "cycle_ms",
                               "minor-10x", "minor-1x", 2)
    yield native.between_cases("full cycle, 10 x the live data", "cycle_ms",
                               "full-10x", "full-1x", 15)
    yield native.between_cases("garbage beside 100,000 parked coroutines / beside none", "cpu_s",
                               "parked-100k", "parked-none", 1.2)
    yield Target(NATIVE, "a short coroutine's life / malloc() and free() of its stack",
                 native.of("parked-none", "life_ns") / native.of("parked-none", "malloc_ns"), 3)
    for phase, figure in (("marking", "mark_ms"), ("relocation", "relocate_ms")):
        yield native.between_cases(f"{phase}, one worker / two", figure,
                                   "workers-1", "workers-2", 1.6, at_least=True)
    yield Target(NATIVE, "churn: metadata / committed heap, at most",
                 native.of("churn", "metadata_share"), 0.05)


def snapshots(native: Medians) -> Iterator[Target]:
    for task, words in (("stream", "reading a snapshot"), ("walk", "a walk"),
                        ("write", "writing a .heapsnapshot")):
        for case in ("snapshot-quiet", "snapshot-1x"):
            yield Target(NATIVE, f"{case}: {words} / a full cycle",
                         native.of(case, f"{task}_ms") / native.of(case, "cycle_ms"), 5)
        yield Target(NATIVE, f"snapshot-1x: worst batch during {words} / otherwise",
                     native.of("snapshot-1x", f"{task}_worst_ms")
                     / native.of("snapshot-1x", "usual_worst_ms"), 2)
    for figure, words in (("write_ms", "time"), ("resident_mib", "memory")):
        yield native.between_cases(f"snapshot: {words}, 10 x the objects", figure,
                                   "snapshot-10x", "snapshot-1x", 15)


def module(guest: Medians) -> Iterator[Target]:
    for case in WORKLOADS:
        yield guest.against_peer(case, "wall_s", "bdwgc", 1.0)
    yield guest.against_peer("churn", WORST, "bdwgc", 0.1)


def targets(results: Results, kgc: str) -> list[Target]:
    native, guest = Medians(results, NATIVE, kgc), Medians(results, GUEST, kgc)
    return [*against_the_best(native), *throughput(native), *lox(native), *buffers(native),
            *latency(native), *costs(native), *snapshots(native), *module(guest), *buffers(guest)]
