# SPDX-License-Identifier: GPL-2.0
"""The report, as plain text or as reST."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from cases import KGC
from results import Results, Summary, number
from targets import Target, targets

# Each table has the rows of the cases that report its first figure.
COST = {"wall_s": "wall, s", "cpu_s": "CPU, s", "peak_mib": "peak, MiB"}
LATENCY = {"p50_ms": "median", "p99_ms": "99%", "p99.9_ms": "99.9%", "p99.99_ms": "99.99%",
           "worst_ms": "worst"}
DELAYS = {f"{kind}_max_ms": kind for kind in ("answer", "heal", "refill", "pacing", "stall")}
CYCLES = {"cycle_ms": "cycle, ms", "mark_ms": "marking, ms", "relocate_ms": "relocation, ms",
          "copied_mib": "copied, MiB"}
WALKS = {"slots_ns": "slots, ns", "plain_ns": "plain pointers, ns"}
CARDS = {"swap_us": "a handshake, µs", "copy_us": "a copy, µs"}
WITH_RANGE = {*COST, "p99.99_ms", "worst_ms", "cycle_ms", "mark_ms", *WALKS, *CARDS}


@dataclass
class Table:
    title: str
    heading: list[str]
    rows: list[list[str]]

    def lines(self, rst: bool) -> list[str]:
        widths = [max(map(len, column)) for column in zip(self.heading, *self.rows)]
        rule = [("=" if rst else "-") * width for width in widths]
        rows = [self.heading, rule, *self.rows]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()
                 for row in ([rule, *rows, rule] if rst else rows)]
        if rst:
            return [f".. table:: {self.title}", "", *(f"   {line}" for line in lines), ""]
        return [self.title, "", *lines, ""]


def cell(summary: Summary | None, with_range: bool) -> str:
    if not summary:
        return ""
    if not with_range or summary.least == summary.most:
        return number(summary.median)
    return f"{number(summary.median)} ({number(summary.least)}-{number(summary.most)})"


def is_probe(results: Results, instrument: str, case: str) -> bool:
    return any(results.summary(instrument, case, "kgc", figure)
               for figure in (*CYCLES, *WALKS, *CARDS))


def figures_table(results: Results, instrument: str, title: str, columns: dict[str, str],
                  cases: list[str]) -> Table:
    rows = []
    for case in cases:
        for peer in results.peers(instrument, case):
            cells = [cell(results.summary(instrument, case, peer, figure), figure in WITH_RANGE)
                     for figure in columns]
            if cells[0]:
                rows.append([case, peer, str(len(results.select(instrument, case, peer))), *cells])
    return Table(f"{title} ({results.label(instrument)})",
                 ["case", "peer", "runs", *columns.values()], rows)


def verdict(target: Target) -> str:
    if math.isnan(target.measured):
        return ""
    return f"{number(target.measured)} {'met' if target.met() else 'MISSED'}"


def targets_table(results: Results) -> Table:
    rows = [[each[0].what, results.label(each[0].instrument),
             f"{'>=' if each[0].at_least else '<='} {each[0].bound:.3g}", *map(verdict, each)]
            for each in zip(*(targets(results, kgc) for kgc in KGC))]
    measured = [row for row in rows if any(row[-len(KGC):])]
    return Table(f"Targets: {len(measured)} of {len(rows)} measured",
                 ["target", "instrument", "bound", *KGC], measured)


def tables(results: Results) -> Iterator[Table]:
    yield Table("Machine", ["item", "value"], [list(item) for item in results.machine.items()])
    for instrument in results.instruments():
        cases = results.cases(instrument)
        workloads = [case for case in cases if not is_probe(results, instrument, case)]
        yield figures_table(results, instrument, "Time and memory, median and range", COST,
                            workloads)
        yield figures_table(results, instrument, "Latency in ms", LATENCY, workloads)
        yield figures_table(results, instrument, "Longest delay by kgc's own count, in ms", DELAYS,
                            workloads)
        yield figures_table(results, instrument, "One cycle while the program waits", CYCLES, cases)
        yield figures_table(results, instrument, "One step along a list", WALKS, cases)
        yield figures_table(results, instrument, "What changing card tables costs a thread", CARDS,
                            cases)
    yield targets_table(results)
    yield Table("Failed runs", ["case", "peer", "instrument", "error"],
                [[run.case, run.peer, results.label(run.instrument), run.error]
                 for run in results.runs if run.error])


def report(results: Results, rst: bool) -> str:
    return "\n".join(line for table in tables(results) if table.rows for line in table.lines(rst))
