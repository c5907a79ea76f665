# SPDX-License-Identifier: GPL-2.0
"""Run one command and measure it.

As a script this is the guest's half of the driver: it runs the jobs in the file
that it is given, each in a cgroup of its own, and prints a line of JSON for each.
"""

import hashlib
import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

TIME_LIMIT_S = 300

# More than the largest heap of a workload.
WARM_BYTES = 640 << 20


@dataclass
class Run:
    """A job and, once it has run, its figures or its error."""

    instrument: str
    case: str
    peer: str
    command: list[str]
    # Whether the program prints JSON about its timed section. If not, all of it is timed.
    reports: bool
    figures: dict[str, float] = field(default_factory=dict)
    checksum: str = ""
    error: str = ""


def execute(run: Run, prefix: list[str]) -> str:
    """Return the command's output. Not pipes, which would wake this process meanwhile."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        status = subprocess.call(
            ["timeout", "-k", "5", str(TIME_LIMIT_S), *prefix, *run.command],
            stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        output.seek(0)
        errors.seek(0)
        printed = output.read()
        if status == 124:
            run.error = f"no end after {TIME_LIMIT_S} s"
        elif status:
            run.error = f"status {status}: {' '.join((errors.read() or printed).split())[:300]}"
        return printed


def read_output(run: Run, output: str) -> None:
    if run.error:
        return
    if not run.reports:
        run.checksum = hashlib.sha256(output.encode()).hexdigest()[:16]
        return
    try:
        report = json.loads(output)
    except ValueError:
        run.error = f"not JSON: {output[:300]!r}"
        return
    run.checksum = report.pop("checksum")
    run.figures.update(report)


def warm_memory() -> None:
    """A virtual machine's host may take free memory back, and be slow to supply it again."""
    with mmap.mmap(-1, WARM_BYTES, mmap.MAP_PRIVATE) as memory:
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[::mmap.PAGESIZE] = bytes(WARM_BYTES // mmap.PAGESIZE)


def measure_natively(run: Run) -> None:
    warm_memory()
    # Through time(1): a child of this process would inherit its peak RSS.
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.monotonic()
        output = execute(run, ["time", "-o", usage.name, "-f", "%U %S %M"])
        wall = time.monotonic() - began
        if not run.error:
            user, system, peak_kib = map(float, usage.read().split())
            run.figures = {"wall_s": wall, "cpu_s": user + system, "peak_mib": peak_kib / 1024}
    read_output(run, output)


def measure_in_cgroup(run: Run, cgroup: Path) -> None:
    cgroup.mkdir()
    os.environ["KGC_BENCH_CPU_STAT"] = str(cgroup / "cpu.stat")
    began = time.monotonic()
    output = execute(run, ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', str(cgroup)])
    run.figures = {
        "wall_s": time.monotonic() - began,
        "cpu_s": int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6,
        "peak_mib": int((cgroup / "memory.peak").read_text()) / 2**20,
    }
    read_output(run, output)


def prepare_guest(runs: list[Run]) -> None:
    # ZGC's heap is shared memory.
    Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").write_text("advise")
    # A file's pages are charged to the first cgroup that reads them, so read them here.
    for word in {word for run in runs for word in run.command}:
        if word.endswith("/bin/java"):
            subprocess.run([word, "-XX:+UseCompactObjectHeaders", "-version"],
                           capture_output=True, check=False)
        elif os.path.isfile(word):
            Path(word).read_bytes()


def main() -> None:
    runs = [Run(**job) for job in json.loads(Path(sys.argv[1]).read_text())]
    prepare_guest(runs)
    for number, run in enumerate(runs):
        measure_in_cgroup(run, Path(f"/sys/fs/cgroup/bench-{number}"))
        print(json.dumps(asdict(run)), flush=True)


if __name__ == "__main__":
    main()
