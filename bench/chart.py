"""The suite's ratios as an SVG chart, with a panel for each thread count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.sax.saxutils import escape

from measuring import Result
from workers import OPENVINO, ORT

LABELS, PANEL, GAP, ROW, TOP = 215, 290, 30, 20, 84
# The axis is logarithmic, so that twice and half the speed are equally far from ONNX Runtime's.
LOWEST, HIGHEST = 0.7, 4.0
TICKS = (0.75, 1, 1.5, 2, 3)
FASTER, SLOWER, PEER, INK, GRID = "#2a6fbb", "#c8501e", "#222222", "#333333", "#dddddd"


def _text(x: float, y: float, text: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {extra}>{escape(text)}</text>'


def _diamond(x: float, y: float) -> str:
    return f'<path d="M{x:.1f} {y - 5:.0f}l5 5-5 5-5-5z" fill="white" stroke="{PEER}" stroke-width="1.5"/>'


def _panel(left: float, results: Sequence[Result]) -> list[str]:
    def place(ratio: float) -> float:
        return left + (PANEL - 30) * math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST) / math.log(HIGHEST / LOWEST)

    threads = results[0].threads
    parts = [_text(place(1), TOP - 24, f"{threads} thread{'s' * (threads > 1)}", 'font-weight="bold"')]
    for tick in TICKS:
        colour = INK if tick == 1 else GRID
        parts.append(f'<path d="M{place(tick):.1f} {TOP - 2}v{ROW * len(results) + 4}" stroke="{colour}"/>')
        parts.append(
            _text(
                place(tick), TOP - 7, "ORT" if tick == 1 else f"{tick:g}\N{MULTIPLICATION SIGN}", 'text-anchor="middle"'
            )
        )
    for number, result in enumerate(results):
        y, ratio = TOP + ROW * number + ROW / 2, result.times_speed_of(ORT) or 1
        colour = FASTER if ratio >= 1 else SLOWER
        parts.append(f'<path d="M{place(1):.1f} {y:.0f}H{place(ratio):.1f}" stroke="{colour}" stroke-width="13"/>')
        parts.append(_text(left + PANEL, y + 4, f"{ratio:.2f}", 'text-anchor="end"'))
        if second := result.times_speed_of(OPENVINO):
            parts.append(_diamond(place(ratio / second), y))
    return parts


def draw(results: Sequence[Result], machine: str) -> str:
    counts = sorted({result.threads for result in results})
    names = list(dict.fromkeys(result.case.name for result in results))
    width, bottom = LABELS + len(counts) * (PANEL + GAP), TOP + ROW * len(names)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 34}" width="{width}" role="img" '
        f'font-family="sans-serif" font-size="12" fill="{INK}">',
        "<title>Speed as a multiple of ONNX Runtime's</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(12, 26, "Speed as a multiple of ONNX Runtime's (ORT)", 'font-size="16" font-weight="bold"'),
        f'<path d="M{width - 230} 21h22" stroke="{FASTER}" stroke-width="13"/>',
        _text(width - 202, 25, "Loadstone"),
        _diamond(width - 110, 21),
        _text(width - 99, 25, "OpenVINO"),
        *(_text(LABELS - 12, TOP + ROW * row + 14, name, 'text-anchor="end"') for row, name in enumerate(names)),
    ]
    for column, count in enumerate(counts):
        parts += _panel(LABELS + column * (PANEL + GAP), [result for result in results if result.threads == count])
    return "\n".join([*parts, _text(12, bottom + 24, machine, 'font-size="11"'), "</svg>\n"])
