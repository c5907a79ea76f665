# SPDX-License-Identifier: GPL-2.0
"""Lets gdb follow kgc's slots, in a process or a core dump: "source kgc-gdb.py".

A slot holds a coloured address, which may be where its object was before the last
cycle. This does what kgc_load() would, as <linux/kgc_shared.h> describes it, but
only reads: it calls nothing in the program and heals no slot.
"""

from typing import Optional

import gdb  # type: ignore

REF_BITS = 0x0000fffffffffff8
HEADER_BYTES = 8
TABLE_FORMAT = 1
TABLE_ALIGN = 64
GROUP_WORDS = 256
GROUP_BYTES = 40
RANKS_AT = 32
ENTRY_WORD_BITS = 17
SLOT_VALUE, SLOT_WEAK, SLOT_DEPENDENT_VALUE = 2, 3, 5


class Unreadable(Exception):
    """Says why a slot cannot be followed."""


def read(address: int, length: int) -> int:
    return int.from_bytes(gdb.selected_inferior().read_memory(address, length), 'little')


def own_block() -> Optional[gdb.Value]:
    try:
        block = gdb.parse_and_eval('kgc__self').dereference()
        return block if int(block['heap_bytes']) else None
    except gdb.error:
        return None


def any_block() -> gdb.Value:
    """The block of the selected thread, or else of any that is attached."""
    block = own_block()
    if block is not None:
        return block
    selected, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            block = own_block()
            if block is not None:
                return block
    finally:
        selected.switch()
        frame.select()
    raise Unreadable('no thread of a heap is in sight')


class Heap:
    """The heap as it is now. The collector runs on while the program is stopped."""

    def __init__(self) -> None:
        block = any_block()
        self.base = int(block['base'])
        self.bytes = int(block['heap_bytes'])
        self.region_shift = int(block['region_shift'])
        self.good = int(block['newest_colours']) or int(block['good_colours'])
        self.colours = [int(block['colours'][gen]) for gen in (0, 1)]
        self.tables = [int(block['tables'][gen]) for gen in (0, 1)]
        self.format = int(block['table_format'])
        self.high_mask, self.high_bits, self.low_tags = (
            int(block['tagging'][name]) for name in ('high_mask', 'high_bits', 'low_tags'))

    def is_tagged_ref(self, word: int) -> bool:
        return bool(word >> 48 & self.high_mask == self.high_bits and
                    self.low_tags >> (word & 7) & 1 and word & REF_BITS)

    def forward(self, tables: int, table: int, offset: int) -> int:
        """The new offset of the header at @offset, which is the same until it is copied."""
        region_words = 1 << self.region_shift - 3
        word = offset // 8 % region_words
        group, part = table + word // GROUP_WORDS * GROUP_BYTES, word // 64 % 4
        bits = read(group + 8 * part, 8)
        if not bits >> word % 64 & 1:
            raise Unreadable('its object has died')
        rank = read(group + RANKS_AT + 2 * part, 2) + bin(bits % (1 << word % 64)).count('1')
        entry = read(table + region_words // GROUP_WORDS * GROUP_BYTES + 4 * rank, 4)
        if not entry:
            return offset
        destinations = tables + read(tables + 4, 4) * TABLE_ALIGN
        region = read(destinations + 4 * (entry >> ENTRY_WORD_BITS), 4)
        return (region << self.region_shift) + entry % (1 << ENTRY_WORD_BITS) * 8

    def follow(self, ref: int) -> tuple[int, bool]:
        """The object's address, and whether the reference is stale."""
        address = ref & ~sum(self.colours)
        offset = address - HEADER_BYTES - self.base
        if not 0 <= offset < self.bytes or not ref & self.colours[1]:
            raise Unreadable('not a reference')
        stale = ref & ~self.good & sum(self.colours)
        if stale and self.format != TABLE_FORMAT:
            raise Unreadable('the forwarding tables have an unknown format')
        region = offset >> self.region_shift
        for colours, tables in zip(self.colours, self.tables):
            if stale & colours and region < read(tables, 4):
                table_at = read(tables + 8 + 4 * region, 4)
                if table_at:
                    offset = self.forward(tables, tables + table_at * TABLE_ALIGN, offset)
                    break
        return self.base + offset + HEADER_BYTES, bool(stale)


def slot_kind(value: gdb.Value) -> int:
    """An enum kgc_slot_kind, or 0 if @value is no slot."""
    kind = value.type.strip_typedefs()
    if kind.code != gdb.TYPE_CODE_UNION or 'kgc__kind' not in kind.keys():
        return 0
    return int(kind['kgc__kind'].type.sizeof)


def load(slot: gdb.Value) -> tuple[gdb.Value, bool]:
    """What the slot's load would return, and whether it would have to heal."""
    target = slot['kgc__target']
    word, stale = int(target), False
    tagged = slot_kind(slot) in (SLOT_VALUE, SLOT_DEPENDENT_VALUE)
    if word:
        try:
            heap = Heap()
            if not tagged or heap.is_tagged_ref(word):
                address, stale = heap.follow(word & REF_BITS)
                word = word & ~REF_BITS | address
        except gdb.error as error:
            raise Unreadable(str(error)) from None
    result = gdb.lookup_type('unsigned long') if tagged else target.type.unqualified()
    return gdb.Value(word.to_bytes(8, 'little'), result), stale


class SlotPrinter:
    def __init__(self, slot: gdb.Value) -> None:
        self.slot = slot

    def to_string(self) -> str:
        try:
            value, stale = load(self.slot)
        except Unreadable as why:
            return f'<slot {int(self.slot["kgc__target"]):#x}: {why}>'
        cast = f'({value.type}) ' if value.type.code == gdb.TYPE_CODE_PTR else ''
        weak = ' [weak]' if slot_kind(self.slot) == SLOT_WEAK else ''
        return f'{cast}{int(value):#x}{weak}{" [stale]" if stale else ""}'


class LoadFunction(gdb.Function):  # type: ignore
    """$kgc_load(SLOT): what a kgc slot leads to, as in "print *$kgc_load(node->next)".

    SLOT is a KGC_REF, KGC_WEAK or KGC_VALUE, or the address of one."""

    def invoke(self, slot: gdb.Value) -> gdb.Value:
        if slot.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            slot = slot.dereference()
        if not slot_kind(slot):
            raise gdb.GdbError(f'$kgc_load: {slot.type} is not a slot')
        try:
            return load(slot)[0]
        except Unreadable as why:
            raise gdb.GdbError(f'$kgc_load: {why}') from None


def kgc_slot(value: gdb.Value) -> Optional[SlotPrinter]:
    return SlotPrinter(value) if slot_kind(value) else None


gdb.pretty_printers.append(kgc_slot)
LoadFunction('kgc_load')
