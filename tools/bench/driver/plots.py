# SPDX-License-Identifier: GPL-2.0
"""SVG plots, a panel for each case: time as bars, and latency by percentile."""

import math
from html import escape
from pathlib import Path

from cases import KGC, PEERS
from results import Results, number
from tables import is_probe

# Mostly the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = dict(zip(PEERS, ("#d55e00", "#8c2d04", "#fd8d3c", "#0072b2", "#56b4e9", "#777777",
                           "#000000", "#009e73", "#cc79a7", "#e69f00")))
GRID = "#dddddd"
PANEL_WIDTH, HEADER_HEIGHT, COLUMNS = 460, 64, 2
PERCENTILES = (50, 70, 90, 97, 99, 99.7, 99.9, 99.97, 99.99, 99.997, 99.999)


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def line(points: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def title(words: str) -> str:
    return text(12, 16, words, style='font-weight="bold" font-size="14"')


def time_panel(results: Results, instrument: str, case: str) -> list[str]:
    left, width, row = 92, 300, 21
    bars = {peer: (wall, cpu) for peer in results.peers(instrument, case)
            if (wall := results.summary(instrument, case, peer, "wall_s"))
            and (cpu := results.summary(instrument, case, peer, "cpu_s"))}
    if not bars:
        return []
    scale = width / max(max(wall.most, cpu.median) for wall, cpu in bars.values())
    shapes = [title(case)]
    for index, (peer, (wall, cpu)) in enumerate(bars.items()):
        y = 36 + index * row
        shapes += [
            text(left - 8, y + 4, peer, "end"),
            line([(left, y), (left + wall.median * scale, y)], COLOURS[peer], 11),
            line([(left, y + 8), (left + cpu.median * scale, y + 8)], "#bbbbbb", 3),
            line([(left + wall.least * scale, y), (left + wall.most * scale, y)], "#56b4e9", 2),
            text(left + wall.most * scale + 6, y + 4, f"{number(wall.median)} s"),
        ]
    return shapes


def latency_panel(results: Results, instrument: str, case: str) -> list[str]:
    left, right, top, bottom = 66, 436, 30, 260
    # The x axis counts nines, and the worst comes one step after the last percentile.
    nines = {f"p{p}_ms": -math.log10(1 - p / 100) for p in PERCENTILES} | {"worst_ms": 6}
    curves = {peer: points for peer in results.peers(instrument, case)
              if (points := [(x, math.log10(max(summary.median, 1e-6)))
                             for figure, x in nines.items()
                             if (summary := results.summary(instrument, case, peer, figure))])}
    if not curves:
        return []
    low = math.floor(min(points[0][1] for points in curves.values()))
    high = math.floor(max(points[-1][1] for points in curves.values())) + 1

    def place(x: float, y: float) -> tuple[float, float]:
        return left + (right - left) * x / 6, bottom - (bottom - top) * (y - low) / (high - low)

    shapes = [title(case)]
    for power in range(low, high + 1):
        shapes += [line([place(0, power), place(6, power)], GRID),
                   text(left - 6, place(0, power)[1] + 4, f"{10.0 ** power:.{max(0, -power)}f}",
                        "end")]
    for x, label in enumerate(("0%", "90%", "99%", "99.9%", "99.99%", "99.999%", "worst")):
        shapes += [line([place(x, low), place(x, high)], GRID),
                   text(place(x, low)[0], bottom + 16, label, "middle")]
    return shapes + [line([place(*point) for point in points], COLOURS[peer],
                          3 if peer in KGC else 1.5) for peer, points in reversed(curves.items())]


def legend(peers: list[str]) -> list[str]:
    shapes, x = [], 12
    for peer in peers:
        shapes += [line([(x, 42), (x + 22, 42)], COLOURS[peer], 3), text(x + 28, 46, peer)]
        x += 46 + 7 * len(peer)
    return shapes


def write(path: Path, header: list[str], panels: list[list[str]], panel_height: int) -> None:
    panels = [panel for panel in panels if panel]
    if not panels:
        return
    width = COLUMNS * PANEL_WIDTH
    height = HEADER_HEIGHT + math.ceil(len(panels) / COLUMNS) * panel_height
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>', *header]
    for index, panel in enumerate(panels):
        row, column = divmod(index, COLUMNS)
        x, y = column * PANEL_WIDTH, HEADER_HEIGHT + row * panel_height
        parts += [f'<g transform="translate({x} {y})">', *panel, "</g>"]
    path.write_text("\n".join([*parts, "</svg>\n"]))


def plot(results: Results, directory: Path) -> None:
    for stale in (*directory.glob("time-*.svg"), *directory.glob("latency-*.svg")):
        stale.unlink()
    for instrument in results.instruments():
        label = results.label(instrument)
        cases = [case for case in results.cases(instrument)
                 if not is_probe(results, instrument, case)]
        peers = [peer for peer in PEERS
                 if any(peer in results.peers(instrument, case) for case in cases)]
        write(directory / f"time-{label}.svg",
              [title(f"Wall time ({label})"),
               text(12, 40, "Bar: median. Line within: least to most. Grey below: CPU time.")],
              [time_panel(results, instrument, case) for case in cases
               if len(results.peers(instrument, case)) > 1], 50 + 21 * len(peers))
        write(directory / f"latency-{label}.svg",
              [title(f"Latency in ms by percentile, median of the runs ({label})"), *legend(peers)],
              [latency_panel(results, instrument, case) for case in cases], 296)
