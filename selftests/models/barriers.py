#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Tie the barriers in module/ and uapi/ to the tests that justify them.

usage: selftests/models/barriers.py names|header|module

A comment that ends in "Litmus: NAME, NAME." or "Model: NAME." speaks for the
statement below it.

names    Each barrier names a test, each name exists, and each litmus test is named,
         by barriers that include all that its AArch64 twins show to be needed.
header   Compiled for arm64, each barrier in uapi/ is an instruction of the AArch64
         test that it names, and the fast paths keep the order that was modelled.
module   The same for the barriers in module/.
"""

import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MODELS = Path(__file__).resolve().parent
TOP = MODELS.parent.parent
CROSS = "aarch64-linux-gnu-"

# What each barrier is on arm64.
INSTRUCTIONS = {
    r"\bsmp_mb\(|\bwq_has_sleeper\(|__atomic_thread_fence\(": r"dmb ish",
    r"\bsmp_rmb\(": r"dmb ishld",
    r"\bsmp_wmb\(": r"dmb ishst",
    r"\bsmp_store_release\(|__atomic_store_n\(.*__ATOMIC_RELEASE": r"stlr[bh]?",
    r"\bsmp_load_acquire\(|_read_acquire\(|__atomic_load_n\(.*__ATOMIC_ACQUIRE": r"ldar[bh]?",
    r"\batomic_fetch_inc_release\(": r"ldaddl",
    r"\btest_and_set_bit_lock\(": r"ldseta",
    r"\bclear_bit_unlock\(": r"ldclrl",
    r"__atomic_compare_exchange_n\(.*__ATOMIC_(SEQ_CST|ACQ_REL)": r"casal",
    r"__atomic_compare_exchange_n\(.*__ATOMIC_RELEASE": r"casl",
    r"\batomic_dec_and_test\(": r"ldaddal",
    r"\btest_and_set_bit\(": r"ldsetal",
    r"\bcmpxchg_relaxed\(|false, __ATOMIC_RELAXED": r"cas",
}

# Atomics that are used for their order alone, and so must name a test. Others
# must once their comment says that they pair with something.
BARRIER = re.compile(
    r"\bsmp_(?!call_|processor_)\w+\(|\bwq_has_sleeper\(|\bbarrier\(|_bit_(un)?lock\("
    r"|\b(atomic|(try_)?(cmp)?xchg)\w*_(acquire|release)\("
    r"|__ATOMIC_(?!RELAXED)|\bKGC__BARRIER\(")
PAIRING = re.compile(r"\b[Pp]airs? with\b")
NAMES = re.compile(r"\b(Litmus|Model): (\w+(?:, \w+)*)\.")

# The accesses of each fast path in probe.c, in the order that the models assume:
# an instruction, and part of the statement that it comes from.
LOAD = [("ldr", "slot->word"), ("ldr", "load_limit")]
FAST_PATHS = {
    "probe_load": LOAD,
    "probe_load_weak": LOAD,
    "probe_load_value": LOAD,
    "probe_store": [("str", "KGC__BUSY"), ("ldr", "store_limit"), ("strb", "cards"),
                    ("stlr", "slot->word"), ("stlr", "busy, 0")],
    "probe_new": [("str", "KGC__BUSY"), ("ldr", "alloc_limit"), ("str", "type_bits"),
                  ("str", "cursor"), ("stlr", "busy, 0")],
    "probe_make": [("str", "KGC__BUSY"), ("ldr", "LOG_STORED"), ("ldr", "alloc_limit"),
                   ("str", "payload + offset"), ("str", "cursor"), ("stlr", "busy, 0")],
}

Place = tuple[str, int]


@dataclass
class Statement:
    path: Path
    lines: range
    code: str
    comment: str

    def names(self, kind: str) -> list[str]:
        return [name for found, names in NAMES.findall(self.comment) if found == kind
                for name in names.split(", ")]

    def instructions(self) -> list[str]:
        return [instruction for source, instruction in INSTRUCTIONS.items()
                if re.search(source, self.code)]

    def __str__(self) -> str:
        return f"{self.path}:{self.lines.start}"


def statements(directory: str) -> Iterator[Statement]:
    """Yield each statement, or head of one, with the comment that speaks for it."""
    for path in sorted((TOP / directory).rglob("*.[ch]")):
        comment, code, first, in_comment = "", "", 0, False
        for number, line in enumerate(map(str.strip, path.read_text().splitlines()), 1):
            if in_comment or line.startswith("/*"):
                comment = f"{comment if in_comment else ''} {line.strip('/* ')}"
                in_comment = not line.endswith("*/")
            elif not line:
                comment = ""
            else:
                first = first if code else number
                code += line + " "
                if code.count("(") <= code.count(")"):
                    yield Statement(path.relative_to(TOP), range(first, number + 1), code, comment)
                    comment, code = "", ""


def needed_by(test: str) -> set[str]:
    """What the twins take out, less what a line "Locks=" ascribes to the kernel's locks."""
    text = (MODELS / f"litmus/arm64/{test}.litmus").read_text()
    locks = " ".join(re.findall(r"^Locks=(.*)", text, re.MULTILINE)).split()
    removed = re.findall(r"(?:^Twin=| && )(DMB \w+|\w+)", text, re.MULTILINE)
    return {instruction.lower() for instruction in removed if instruction not in locks}


def check_names() -> Iterator[str]:
    tests = {path.stem for path in MODELS.glob("litmus/*/*.litmus")}
    named: dict[str, list[str]] = defaultdict(list)
    for statement in (*statements("module"), *statements("uapi")):
        litmus, models = statement.names("Litmus"), statement.names("Model")
        for name in litmus:
            named[name] += statement.instructions()
        if (BARRIER.search(statement.code) and not statement.code.startswith("#define") or
                PAIRING.search(statement.comment)) and not litmus + models:
            yield f"{statement}: names no test: {statement.code}"
        wanted = [f"litmus/{model}/{name}.litmus" for name in litmus
                  for model in ("kernel", "arm64")]
        for file in wanted + [f"spin/{name}.pml" for name in models]:
            if not (MODELS / file).exists():
                yield f"{statement}: there is no {file}"
    for name in sorted(tests):
        if name not in named:
            yield f"no barrier names the test {name}"
            continue
        for needed in needed_by(name):
            if not any(re.fullmatch(instruction, needed) for instruction in named[name]):
                yield f"{name} needs {needed}, but no statement that names it has that"


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def disassemble(binary: Path, function: str = "") -> Iterator[tuple[str, list[Place]]]:
    """Yield each instruction with its line of source, and those that it is inlined into."""
    own: list[Place] = []
    callers: list[Place] = []
    what = f"--disassemble={function}" if function else "--disassemble"
    for line in run(CROSS + "objdump", what, "--line-numbers", "--inlines", "--no-show-raw-insn",
                    binary).splitlines():
        if instruction := re.match(r" +[0-9a-f]+:\t(dmb\t\w+|\w+)", line):
            yield instruction[1].replace("\t", " "), own + callers
            callers = []
        elif source := re.match(r"(inlined by )?(\S+):(\d+)", line):
            place = (re.sub(r".*/(?=(module|uapi)/)", "", source[2]), int(source[3]))
            if source[1]:
                callers.append(place)
            else:
                own = [place]


def is_modelled(instruction: str, test: str) -> bool:
    program = (MODELS / f"litmus/arm64/{test}.litmus").read_text().rpartition("}")[2]
    return bool(re.search(rf"\b{instruction}\b", program, re.IGNORECASE))


def check_instructions(directory: str, binary: Path) -> Iterator[str]:
    built = defaultdict(set)
    for instruction, places in disassemble(binary):
        for place in places:
            built[place].add(instruction)

    named = [statement for statement in statements(directory) if statement.names("Litmus")]
    if not named:
        yield f"no barrier in {directory}/ names a test"
    for statement in named:
        found = set().union(*(built[str(statement.path), line] for line in statement.lines))
        expected = statement.instructions()
        if not expected and BARRIER.search(statement.code.replace("KGC__BARRIER", "")):
            yield f"{statement}: no instruction is known for {statement.code}"
        for wanted in expected:
            if not any(re.fullmatch(wanted, instruction) for instruction in found):
                yield f"{statement}: has no {wanted}, only {sorted(found)}"
            if not any(is_modelled(wanted, test) for test in statement.names("Litmus")):
                yield f"{statement}: none of its tests has {wanted}"


def check_fast_path(binary: Path, function: str) -> Iterator[str]:
    """A fast path is the code before the function's first return."""
    code = {(str(statement.path), line): statement.code
            for statement in statements("uapi") for line in statement.lines}
    found = []
    for instruction, places in disassemble(binary, function):
        if instruction == "ret":
            break
        found += [access for access in FAST_PATHS[function]
                  if access[0] == instruction and access[1] in code.get(places[0], "")]
    if list(dict.fromkeys(found)) != FAST_PATHS[function]:
        yield f"{function}: expected {FAST_PATHS[function]}, found {found}"


def check_header() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as work:
        binary = Path(work) / "probe.o"
        run(CROSS + "gcc", "-O2", "-g", "-march=armv8.1-a", "-fkeep-inline-functions",
            "-fkeep-static-functions", "-I", TOP / "uapi", "-c", MODELS / "probe.c", "-o", binary)
        yield from check_instructions("uapi", binary)
        for function in FAST_PATHS:
            yield from check_fast_path(binary, function)


def check_module() -> Iterator[str]:
    yield from check_instructions("module", Path(run(TOP / "tools/build-module", "arm64").strip()))


def main() -> int:
    checks = {"names": check_names, "header": check_header, "module": check_module}
    if len(sys.argv) != 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    if sys.argv[1] != "names":
        run(TOP / "tools/need", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross")
    problems = list(checks[sys.argv[1]]())
    for problem in problems:
        print(problem)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
