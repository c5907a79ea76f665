# SPDX-License-Identifier: GPL-2.0
"""What the figures depend on besides the programs."""

import os
import platform
import re
import subprocess
from pathlib import Path


def output_of(*command: str) -> str:
    """Empty if the command fails."""
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    except FileNotFoundError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def find(pattern: str, path: str) -> str:
    match = os.path.exists(path) and re.search(pattern, Path(path).read_text())
    return match[1] if match else ""


def describe(jdk: str) -> dict[str, str]:
    huge = "/sys/kernel/mm/transparent_hugepage"
    chosen = r"\[(\w+)\]"
    facts = {
        "CPU": find(r"model name\s*: (.*)", "/proc/cpuinfo"),
        "cores": str(len(os.sched_getaffinity(0))),
        "host kernel": ".".join(platform.release().split(".")[:2]),
        "host's huge pages": find(chosen, f"{huge}/enabled"),
        "host's huge pages for ZGC (shmem)": find(chosen, f"{huge}/shmem_enabled"),
        "glibc": platform.libc_ver()[1],
        "bdwgc": output_of("dpkg-query", "-W", "-f", "${Version}", "libgc-dev"),
        "mimalloc": output_of("dpkg-query", "-W", "-f", "${Version}", "libmimalloc-dev"),
        "JDK": jdk and find(r'JAVA_VERSION="([\d.]*)', f"{jdk}/release"),
    }
    return {name: value for name, value in facts.items() if value}


def guest_label() -> str:
    """Decides as tools/kgc-vm does."""
    has_kvm = os.access("/dev/kvm", os.W_OK) and find(r"\b(vmx|svm)\b", "/proc/cpuinfo")
    return "kvm" if has_kvm else "emulated"


def load_instructions(program: str) -> int | None:
    """Count those of one_load(), from reading the thread's block to the branch."""
    listing = output_of("objdump", "--disassemble=one_load", "--no-show-raw-insn", program)
    fast_path = re.search(r"%fs:.*?:\tj", listing, re.DOTALL)
    return len(fast_path[0].splitlines()) if fast_path else None
