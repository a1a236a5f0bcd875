"""The benchmark's results as Markdown."""

from __future__ import annotations

import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from devtools.shell import ROOT
from measuring import Result
from workers import OPENVINO, ORT, OURS

PAGE = ROOT / "docs" / "performance.md"
# So that one model cannot carry a mean.
HIGHEST_COUNTED = 2

HEADING = (
    "| Model | Threads | Latency, ms | Times ORT | Times OpenVINO | First result, ms | Peak memory, MB |\n"
    "|---|--:|--:|--:|--:|--:|--:|"
)


def line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.0f}" if seconds >= 0.1 else f"{1e3 * seconds:.3g}"


def row(result: Result) -> str:
    low, middle, high = statistics.quantiles(result.ratios(ORT), n=4, method="inclusive")
    second = result.times_speed_of(OPENVINO)
    return line(
        result.case.name,
        result.threads,
        " / ".join(milliseconds(statistics.median(result.rounds[engine])) for engine in (OURS, ORT)),
        f"**{middle:.2f}** ({low:.2f} to {high:.2f})",
        f"{second:.2f}" if second else "",
        " / ".join(f"{1e3 * result.first_result[engine]:.0f}" for engine in (OURS, ORT)),
        " / ".join(f"{result.memory[engine] / 1e6:.0f}" for engine in (OURS, ORT)),
    )


def summary(results: Sequence[Result]) -> str:
    """Geometric means, with a column for each thread count."""
    counted = [result for result in results if result.case.counts]
    counts = sorted({result.threads for result in counted})

    def figures(title: str, of: Callable[[Result], float | None], join: Callable[[Iterable[float]], float]) -> str:
        groups = [
            [value for result in counted if result.threads == count and (value := of(result))] for count in counts
        ]
        return line(title, *(f"{join(group):.2f}" if group else "" for group in groups))

    def speed(peer: str, kind: str | None = None) -> Callable[[Result], float | None]:
        def capped(result: Result) -> float | None:
            ratio = result.times_speed_of(peer)
            return min(ratio, HIGHEST_COUNTED) if ratio and kind in (None, result.case.kind) else None

        return capped

    mean = statistics.geometric_mean
    kinds = dict.fromkeys(result.case.kind for result in counted)
    lines = [
        line("", *(f"{count} thread{'s' * (count > 1)}" for count in counts)),
        f"|---|{'--:|' * len(counts)}",
        figures("**Times ORT's speed**", speed(ORT), mean),
        *(figures(kind, speed(ORT, kind), mean) for kind in kinds if len(kinds) > 1),
        figures("The lowest of any model", speed(ORT), min),
        figures("Times OpenVINO's speed, where it runs", speed(OPENVINO), mean),
        figures("Share of ORT's time to a first result", lambda r: r.first_result[OURS] / r.first_result[ORT], mean),
        figures("Share of ORT's peak memory", lambda r: r.memory[OURS] / r.memory[ORT], mean),
    ]
    return "\n".join(lines)


def write_section(name: str, text: str, page: Path = PAGE) -> None:
    """Replaces what the page has between the two comments of this name."""
    before, _, after = re.split(rf"<!-- /?{name} -->\n", page.read_text(encoding="utf-8"))
    page.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->\n{after}", encoding="utf-8")
