# SPDX-License-Identifier: GPL-2.0
"""The runs of a benchmark, their medians, and the JSON that keeps them."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from cases import CASES, GUEST, NATIVE, PEERS
from measure import Run


class Summary(NamedTuple):
    median: float
    least: float
    most: float


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    if value >= 99.95:
        return f"{value:.0f}"
    return f"{value:#.3g}" if value >= 0.0001 else f"{value:.5f}" if value else "0"


@dataclass
class Results:
    runs: list[Run] = field(default_factory=list)
    machine: dict[str, str] = field(default_factory=dict)
    # "emulated", unless the guest ran under KVM.
    guest_label: str = "emulated"
    load_instructions: int | None = None

    def label(self, instrument: str) -> str:
        return self.guest_label if instrument == GUEST else NATIVE

    def instruments(self) -> list[str]:
        return [name for name in (NATIVE, GUEST) if any(r.instrument == name for r in self.runs)]

    def cases(self, instrument: str) -> list[str]:
        return [case.name for case in CASES if self.peers(instrument, case.name)]

    def peers(self, instrument: str, case: str) -> list[str]:
        return [peer for peer in PEERS if self.select(instrument, case, peer)]

    def select(self, instrument: str, case: str, peer: str) -> list[Run]:
        return [r for r in self.runs if (r.instrument, r.case, r.peer) == (instrument, case, peer)]

    def summary(self, instrument: str, case: str, peer: str, figure: str) -> Summary | None:
        """None if a run failed, since the survivors' median would flatter the peer."""
        runs = self.select(instrument, case, peer)
        if not runs or any(run.error or figure not in run.figures for run in runs):
            return None
        values = [run.figures[figure] for run in runs]
        return Summary(statistics.median(values), min(values), max(values))

    def add(self, run: Run) -> None:
        for other in self.runs:
            if ((other.instrument, other.case) == (run.instrument, run.case)
                    and not other.error and not run.error and other.checksum != run.checksum):
                run.error = f"its result differs from that of {other.peer}"
        self.runs.append(run)

    def merge(self, newer: "Results") -> None:
        """Replace whole cases, so that peers are still compared within one run."""
        self.runs = [run for run in self.runs if not newer.peers(run.instrument, run.case)]
        self.runs += newer.runs
        self.machine.update(newer.machine)
        self.load_instructions = newer.load_instructions or self.load_instructions
        if GUEST in newer.instruments():
            self.guest_label = newer.guest_label

    def save(self, path: Path) -> None:
        summaries = [
            {"instrument": self.label(instrument), "case": case, "peer": peer,
             "figures": {figure: summary._asdict()
                         for figure in self.select(instrument, case, peer)[0].figures
                         if (summary := self.summary(instrument, case, peer, figure))}}
            for instrument in self.instruments()
            for case in self.cases(instrument)
            for peer in self.peers(instrument, case)
        ]
        path.write_text(json.dumps({"summaries": summaries, **asdict(self)}, indent=1) + "\n")


def load(path: Path) -> Results:
    saved = json.loads(path.read_text())
    return Results([Run(**run) for run in saved["runs"]], saved["machine"], saved["guest_label"],
                   saved["load_instructions"])
