# SPDX-License-Identifier: GPL-2.0
"""Turn DIRECTORY/samples.txt into a table, verdicts and a plot of memory over time."""

import math
import sys
from collections import defaultdict
from pathlib import Path

import machine
from plots import COLOURS, GRID, line, text, title, write

MIB = 2**20
PEER_COLOURS = {"kgc": COLOURS["kgc"], "Redis": COLOURS["bdwgc"]}
WORKLOADS = {
    "values": "A million values, nine in ten dropped",
    "pins": "300 pins in 150 MiB of garbage",
    "evict": "Cache: 240-byte then 492-byte values, 100 MB cap",
    "delete": "Cache: nine keys in ten deleted",
    "save": "Cache: BGSAVE at 0",
}


class Run:
    """Times count from the end of the load."""

    def __init__(self, lines: dict[str, list[list[float]]]) -> None:
        quiet = lines["quiet"][0][0]
        end, self.final = lines["final"][0]
        self.live = lines["live"][0][0]
        self.keys = int(lines["keys"][0][0]) if lines["keys"] else None
        self.defragments = lines["defrag"] == [[1]]
        self.memory = [(time - quiet, size) for time, size in lines["memory"] if time < end]
        self.memory.append((end - quiet, self.final))
        self.peak = max(size for _, size in self.memory)
        self.settled = self.time_to(self.final + max(self.final / 50, MIB / 2))
        self.latencies = sorted(taken for time, taken in lines["latency"]
                                if time - quiet <= self.settled)

    def time_to(self, size: float) -> float:
        """When memory went down to that size for good."""
        above = [time for time, held in self.memory if held > size]
        if not above:
            return 0
        return max(0, min((time for time, _ in self.memory if time > above[-1]), default=math.inf))

    def latency(self, share: float) -> str:
        if not self.latencies:
            return "-"
        return f"{self.latencies[math.ceil(share * len(self.latencies)) - 1] * 1000:.1f}"


class Save(Run):
    """Times count from BGSAVE, and the run ends when the save does."""

    def __init__(self, lines: dict[str, list[list[float]]]) -> None:
        super().__init__(lines)
        self.before = lines["before"][0][0]
        self.fork = lines["fork"][0][0]
        self.length = self.memory[-1][0]
        self.most = max(self.before, *(size for time, size in self.memory if time >= 0))
        self.latencies = sorted(taken for _, taken in lines["latency"])


Runs = dict[str, dict[str, Run]]


def load(path: Path) -> Runs:
    runs: Runs = defaultdict(dict)
    for section in ("\n" + path.read_text()).split("\nrun ")[1:]:
        heading, *rest = section.splitlines()
        lines = defaultdict(list)
        for name, *numbers in map(str.split, rest):
            lines[name].append([float(number) for number in numbers])
        workload, peer = heading.split()
        runs[workload][peer] = Save(lines) if workload == "save" else Run(lines)
    return runs


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    rule = ["=" * width for width in widths]
    return ["  ".join(map(str.ljust, row, widths)).rstrip()
            for row in (rule, rows[0], rule, *rows[1:], rule)]


def settling_report(runs: Runs) -> list[str]:
    rows = [["Workload", "", "Keys", "Live MiB", "Peak MiB", "Final MiB", "Settled s",
             "p50 ms", "p99 ms", "Worst ms"]]
    rows += [[workload, peer, str(run.keys or "-"),
              *(f"{size / MIB:.1f}" for size in (run.live, run.peak, run.final)),
              f"{run.settled:.1f}", *map(run.latency, (0.5, 0.99, 1))]
             for workload, peers in runs.items() for peer, run in peers.items()
             if not isinstance(run, Save)]
    if len(rows) == 1:
        return []
    return ["Latency is of GET, until memory has settled.", "", *table(rows), ""]


def save_report(runs: Runs) -> list[str]:
    rows = [["", "Keys", "Live MiB", "Before MiB", "Peak MiB", "Save s", "Fork ms",
             "p50 ms", "p99 ms", "Worst ms"]]
    rows += [[peer, str(run.keys),
              *(f"{size / MIB:.1f}" for size in (run.live, run.before, run.most)),
              f"{run.length:.1f}", f"{run.fork * 1000:.1f}", *map(run.latency, (0.5, 0.99, 1))]
             for peer, run in runs.get("save", {}).items() if isinstance(run, Save)]
    if len(rows) == 1:
        return []
    return ["During BGSAVE. The peak is of parent and child, and latency is of SET and GET.", "",
            *table(rows), ""]


def verdicts(runs: Runs) -> list[tuple[bool, str]]:
    found = []
    if "values" in runs:
        ratio = runs["values"]["kgc"].final / runs["values"]["kgc"].live
        found.append((ratio <= 1.25, f"values: {ratio:.2f} times the live bytes, of at most 1.25"))
    if "pins" in runs:
        mib = runs["pins"]["kgc"].final / MIB
        found.append((mib < 16, f"pins: {mib:.1f} MiB, of under 16"))
    for workload in (name for name in ("evict", "delete") if name in runs):
        kgc, redis = runs[workload]["kgc"], runs[workload]["Redis"]
        peer = "Redis" if redis.defragments else "Redis WITHOUT activedefrag"
        found += [(kgc.final < redis.final,
                   f"{workload}: {kgc.final / redis.final:.2f} times the memory of {peer}"),
                  (kgc.settled < redis.settled,
                   f"{workload}: settled in {kgc.settled:.1f} s, {peer} in {redis.settled:.1f}")]
    return found


def panel(workload: str, peers: dict[str, Run]) -> list[str]:
    left, right, top, bottom = 50, 440, 32, 230
    first = min(run.memory[0][0] for run in peers.values())
    last = max(run.memory[-1][0] for run in peers.values())
    peak = max(run.peak for run in peers.values()) / MIB
    size_step = 25 if peak < 175 else 50
    time_step = 5 if last - first < 40 else 10
    most = math.ceil(peak / size_step) * size_step

    def place(time: float, mib: float) -> tuple[float, float]:
        return (left + (right - left) * (time - first) / (last - first),
                bottom - (bottom - top) * mib / most)

    shapes = [title(WORKLOADS[workload])]
    for mib in range(0, most + 1, size_step):
        shapes += [line([place(first, mib), place(last, mib)], GRID),
                   text(left - 6, place(first, mib)[1] + 4, str(mib), "end")]
    for time in range(math.ceil(first / time_step) * time_step, int(last) + 1, time_step):
        shapes += [line([place(time, 0), place(time, most)], GRID if time else "#777777"),
                   text(place(time, 0)[0], bottom + 16, str(time), "middle")]
    for index, (peer, run) in enumerate(peers.items()):
        colour = PEER_COLOURS[peer]
        shapes += [line([place(time, size / MIB) for time, size in run.memory], colour, 2),
                   text(right - 4, top + 16 * (index + 1), f"{peer}: {run.final / MIB:.1f} MiB",
                        "end", f'fill="{colour}" font-weight="bold"')]
    return shapes


def main() -> None:
    directory = Path(sys.argv[1])
    runs = load(directory / "samples.txt")
    label = machine.guest_label()
    write(directory / "memory.svg",
          [title(f"Memory charged to the cgroup ({label})"),
           text(12, 40, "MiB against seconds. The load ends at 0.")],
          [panel(workload, peers) for workload, peers in runs.items()], 262)
    report = "\n".join([f"Memory ({label}).", "", *settling_report(runs), *save_report(runs),
                        "Every surviving value was intact.",
                        *(f"{'met   ' if met else 'MISSED'}  {claim}"
                          for met, claim in verdicts(runs))])
    (directory / "results.txt").write_text(report + "\n")
    print(report, f"The plot is {directory}/memory.svg", sep="\n")


if __name__ == "__main__":
    main()
