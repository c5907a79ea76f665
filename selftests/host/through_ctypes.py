#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Use a heap through libkgc's symbols alone: through_ctypes.py LIBRARY."""

import ctypes
import errno
import os
import select
import signal
import sys
import threading
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

SLOT_REF, SLOT_WEAK = 1, 3
NEXT, WEAK, NUMBER, CELL_BYTES = 0, 8, 16, 24
LENGTH, GAPS = 2000, 3

# In 64-bit words from the start of struct kgc_stats.
OBJECTS_COPIED, STATS_WORDS = 18, 1024


class Type(ctypes.Structure):
    _fields_ = [('name', c_char_p), ('fixed_bytes', c_uint32), ('element_bytes', c_uint32),
                ('nr_runs', c_uint32), ('flags', c_uint32), ('runs', c_void_p),
                ('cache', c_void_p)]


SIGNATURES: dict[str, list[Any]] = {
    'kgc_init': [c_int, c_void_p],
    'kgc_new_pinned': [c_void_p, c_void_p, c_size_t],
    'kgc_load_pinned': [c_void_p, c_void_p],
    'kgc_load_weak': [c_void_p, c_void_p],
    'kgc_store': [None, c_void_p, c_void_p],
    'kgc_store_weak': [None, c_void_p, c_void_p],
    'kgc_cas': [c_bool, c_void_p, c_void_p, c_void_p],
    'kgc_unpin': [c_int, c_void_p],
    'kgc_finalize': [c_int, c_void_p],
    'kgc_size': [c_size_t, c_void_p],
    'kgc_stats': [c_int, c_void_p],
}

kgc = ctypes.CDLL(sys.argv[1], use_errno=True)
for name, (result, *arguments) in SIGNATURES.items():
    getattr(kgc, name).restype = result
    getattr(kgc, name).argtypes = arguments

runs = (c_uint32 * 6)(NEXT, 1, SLOT_REF, WEAK, 1, SLOT_WEAK)
cache = c_uint64()
cell_type = Type(b'cell', CELL_BYTES, 0, 2, 0, ctypes.addressof(runs), ctypes.addressof(cache))


def new_cell(number: int) -> int:
    cell: int = kgc.kgc_new_pinned(byref(cell_type), 0)
    c_uint64.from_address(cell + NUMBER).value = number
    return cell


def new_list() -> int:
    """Return the pinned head of LENGTH cells, with garbage between them."""
    head = new_cell(0)
    for number in range(1, LENGTH):
        for _ in range(GAPS):
            assert kgc.kgc_unpin(new_cell(0)) == 0
        cell = new_cell(number)
        kgc.kgc_store(cell + NEXT, head)
        assert kgc.kgc_unpin(head) == 0
        head = cell
    return head


def take_numbers(cell: int) -> list[int]:
    """Walk a list from its pinned head, which this unpins."""
    numbers = []
    while cell:
        numbers.append(c_uint64.from_address(cell + NUMBER).value)
        previous, cell = cell, kgc.kgc_load_pinned(cell + NEXT)
        assert kgc.kgc_unpin(previous) == 0
    return numbers


def check_lists_move_under_threads() -> None:
    lists: list[list[int]] = []

    def work() -> None:
        # A runtime may block signals in its threads before they use the heap.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        head = new_list()
        built.wait()
        collected.wait()
        lists.append(take_numbers(head))

    threads = [threading.Thread(target=work) for _ in range(2)]
    built, collected = (threading.Barrier(len(threads) + 1) for _ in range(2))
    for thread in threads:
        thread.start()
    built.wait()
    assert kgc.kgc_collect() == 0
    collected.wait()
    for thread in threads:
        thread.join()
    assert lists == [list(reversed(range(LENGTH)))] * len(threads)
    stats = (c_uint64 * STATS_WORDS)()
    assert kgc.kgc_stats(stats) == 0 and stats[OBJECTS_COPIED] > LENGTH


def check_deaths_are_seen() -> None:
    def drop() -> None:
        target = new_cell(1)
        assert kgc.kgc_size(target) == CELL_BYTES
        assert kgc.kgc_cas(target + NEXT, None, holder)
        assert not kgc.kgc_cas(target + NEXT, None, holder)
        kgc.kgc_store_weak(holder + WEAK, target)
        assert kgc.kgc_load_weak(holder + WEAK) == target
        assert kgc.kgc_finalize(target) == 0 and kgc.kgc_unpin(target) == 0
        dropped.append(threading.get_native_id())

    # In a thread of its own, so that no stack is left with the address.
    holder = new_cell(0)
    dropped: list[int] = []
    thread = threading.Thread(target=drop)
    thread.start()
    thread.join()
    assert dropped
    # join() returns a little before the thread is gone.
    while os.path.exists(f'/proc/self/task/{dropped[0]}'):
        os.sched_yield()
    assert kgc.kgc_collect() == 0
    assert kgc.kgc_load_weak(holder + WEAK) is None
    assert select.select([kgc.kgc_finalizer_fd()], [], [], 0)[0]


assert kgc.kgc_new_pinned(byref(cell_type), 0) is None and ctypes.get_errno() == errno.ENODEV
assert kgc.kgc_init(None) == 0
check_lists_move_under_threads()
check_deaths_are_seen()
