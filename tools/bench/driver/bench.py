# SPDX-License-Identifier: GPL-2.0
"""Measure kgc beside its peers, natively and in one boot of a guest."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path

import machine
from cases import (CASES, GUEST, JVM_OPTIONS, LOX, NATIVE, NATIVE_WRAPPER, PEERS, Case, command,
                   default_runs, executable)
from measure import TIME_LIMIT_S, Run, measure_natively
from plots import plot
from results import Results, load, number
from tables import report

# Not a case: a make target with a report of its own.
MEMORY = "memory"
NAMES = [*(case.name for case in CASES), MEMORY]


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def matching(patterns: str, names: list[str]) -> list[str]:
    chosen = []
    for pattern in patterns.split(","):
        found = [name for name in names if fnmatch(name, pattern)]
        if not found:
            raise argparse.ArgumentTypeError(f"'{pattern}' is none of {', '.join(names)}")
        chosen += found
    return chosen


def sizes(settings: str) -> dict[str, int]:
    return {name: int(value) for name, value in (item.split("=") for item in settings.split(","))}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench BENCH=", description=__doc__,
        epilog=f"Cases: {', '.join(NAMES)}. Peers: {', '.join(PEERS)}. "
        "Lists take commas and wildcards.")
    add = parser.add_argument
    add("--native", action="store_true", help="use only the native build")
    add("--guest", action="store_true", help="use only the guest")
    add("--only", metavar="CASES", type=lambda text: matching(text, NAMES), default=NAMES)
    add("--skip", metavar="CASES", type=lambda text: matching(text, NAMES), default=[])
    add("--peers", type=lambda text: matching(text, list(PEERS)),
        help="default: those that suit each case")
    add("--runs", type=positive, help="of each case and peer; default 1 to 5")
    add("--small", action="store_true", help="use the guest's sizes natively too")
    add("--set", metavar="NAME=N,...", type=sizes, default={},
        help="change these sizes in the cases that have them; also warmup, and kgc's workers")
    add("--kernel", default="6.12", help="the guest's; default %(default)s")
    add("--output", metavar="DIR", type=Path, default=Path("build/bench"),
        help="for the JSON, the tables and the plots; default %(default)s")
    add("--list", action="store_true", help="print the commands and run nothing")
    add("--report", metavar="JSON", type=Path, nargs="+",
        help="run nothing and report on these results; a later file replaces whole cases")
    add("--rst", action="store_true", help="print the tables as reST")
    return parser.parse_args()


def chosen_peers(case: Case, options: argparse.Namespace) -> list[str]:
    """Any peer may be asked for, if it has the program."""
    able = {peer for other in CASES if other.program == case.program for peer in other.peers}
    return [peer for peer in PEERS if peer in able and peer in (options.peers or case.peers)]


def plan(instrument: str, pairs: list[tuple[Case, str]], options: argparse.Namespace,
         jdk: str) -> Iterator[Run]:
    """Round by round, so that a slow spell of the machine falls on every peer alike."""
    for round_number in range(options.runs or 5):
        for case, peer in pairs:
            wanted = options.runs or default_runs(case, peer, instrument)
            if round_number >= wanted or (instrument == GUEST and not case.small):
                continue
            chosen = case.arguments(small=instrument == GUEST or options.small)
            chosen |= {name: value for name, value in options.set.items()
                       if name in (*chosen, "warmup", "workers")}
            yield Run(instrument, case.name, peer, command(case, peer, chosen, instrument, jdk),
                      reports=case.program != LOX)


def run_natively(runs: list[Run]) -> Iterator[Run]:
    # The wrapper runs make, which must not be measured: ask it once for its library.
    wrapped = [run for run in runs if run.command[:len(NATIVE_WRAPPER)] == NATIVE_WRAPPER]
    if wrapped:
        library = subprocess.check_output([*NATIVE_WRAPPER, "printenv", "LD_PRELOAD"], text=True)
        for run in wrapped:
            run.command[:len(NATIVE_WRAPPER)] = ["env", f"LD_PRELOAD={library.strip()}"]
    for run in runs:
        measure_natively(run)
        yield run


def run_in_guest(runs: list[Run], options: argparse.Namespace) -> Iterator[Run]:
    if not runs:
        return
    jobs = options.output.resolve() / "guest-jobs.json"
    jobs.write_text(json.dumps([asdict(run) for run in runs]))
    with subprocess.Popen(
            ["tools/kgc-vm", "--kernel", options.kernel, "--timeout", str(TIME_LIMIT_S * len(runs)),
             "--", sys.executable, "-B", str(Path(__file__).with_name("measure.py")), str(jobs)],
            stdout=subprocess.PIPE, text=True) as guest:
        yield from (Run(**json.loads(line)) for line in guest.stdout or [])
    jobs.unlink()
    if guest.returncode:
        raise subprocess.CalledProcessError(guest.returncode, "tools/kgc-vm")


def outcome(run: Run) -> str:
    if run.error:
        return f"FAILED, {run.error}"
    shown = ("wall_s", "cpu_s", "peak_mib", "p99.99_ms", "worst_ms", "cycle_ms", "walk_ratio",
             "swap_us", "copy_us")
    return "  ".join(f"{name} {number(run.figures[name])}" for name in shown if name in run.figures)


def make(*goals: str) -> None:
    # The outer make's job server does not reach this far.
    flags = " ".join(flag for flag in os.environ.get("MAKEFLAGS", "").split(" ")
                     if not flag.startswith("--jobserver"))
    subprocess.run(["make", "-s", *goals], env=os.environ | {"MAKEFLAGS": flags}, check=True)


def measure(options: argparse.Namespace, results: Results) -> None:
    pairs = [(case, peer) for case in CASES if case.name in options.only
             for peer in chosen_peers(case, options)]
    jdk = ""
    if any(peer in JVM_OPTIONS for _, peer in pairs):
        jdk = machine.output_of("tools/bench/find-jdk")
        if not jdk:
            results.machine["skipped for want of a JDK"] = ", ".join(JVM_OPTIONS)
            pairs = [(case, peer) for case, peer in pairs if peer not in JVM_OPTIONS]
    native = list(plan(NATIVE, pairs, options, jdk)) if options.native else []
    guest = list(plan(GUEST, pairs, options, jdk)) if options.guest else []
    if options.list:
        print(*dict.fromkeys(f"{run.instrument}: {shlex.join(run.command)}"
                             for run in native + guest), sep="\n")
        sys.exit()
    if not native + guest:
        say("no case has runs with these options")
        return

    make(*{executable(case, peer) for case, peer in pairs},
         *{case.library for case, _ in pairs if case.library and native})
    results.machine |= machine.describe(jdk)
    if guest:
        results.machine["guest kernel"] = options.kernel
        results.guest_label = machine.guest_label()
    if any(run.case.startswith("walk") for run in native):
        results.load_instructions = machine.load_instructions("build/bench/walk-kgc")

    began = time.monotonic()
    for finished in (run_natively(native), run_in_guest(guest, options)):
        for run in finished:
            results.add(run)
            say(f"[{len(results.runs)}/{len(native + guest)}, {time.monotonic() - began:.0f} s] "
                f"{results.label(run.instrument)} {run.case} {run.peer}: {outcome(run)}")


def publish(options: argparse.Namespace, results: Results) -> None:
    if not results.runs:
        return
    results.save(options.output / "results.json")
    (options.output / "results.rst").write_text(report(results, rst=True))
    plot(results, options.output)
    print(report(results, options.rst), flush=True)
    say(f"results.json, results.rst and the plots are in {options.output}/")


def main() -> int:
    options = parse_options()
    options.only = [name for name in options.only if name not in options.skip]
    if not options.native and not options.guest:
        options.native = options.guest = True
    results = Results()
    try:
        options.output.mkdir(parents=True, exist_ok=True)
        for path in options.report or []:
            results.merge(load(path))
        try:
            if not options.report:
                measure(options, results)
        finally:
            publish(options, results)
        if MEMORY in options.only and options.guest and not options.report:
            make("bench-memory")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return int(any(run.error for run in results.runs))


if __name__ == "__main__":
    sys.exit(main())
