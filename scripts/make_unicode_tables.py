"""Writes src/ops/text/unicode_tables.inc from the Unicode data that Python and fontTools carry."""

from __future__ import annotations

import itertools
import sys
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import fontTools.unicodedata

TABLES = Path(__file__).parents[1] / "src" / "ops" / "text" / "unicode_tables.inc"
CODES = range(sys.maxunicode + 1)
WIDTH = 116


def script_of(character: str) -> str:
    name: str = fontTools.unicodedata.script_name(fontTools.unicodedata.script(character))
    return name.replace(" ", "_")


def properties(value_of: Callable[[str], str]) -> list[str]:
    """For each value: its name, then how many codes to skip and how many to take, in turn."""
    steps: dict[str, list[int]] = defaultdict(list)
    ends: dict[str, int] = defaultdict(int)
    for value, run in itertools.groupby(CODES, lambda code: value_of(chr(code))):
        codes = list(run)
        steps[value] += [codes[0] - ends[value], len(codes)]
        ends[value] = codes[-1] + 1
    return [f";{name} {' '.join(map(str, steps[name]))}" for name in sorted(steps) if name not in ("Cn", "Unknown")]


def case_runs(change: Callable[[str], str]) -> str:
    """The mappings to one character, as rows of first code, last code, step and difference."""
    runs: list[list[int]] = []
    for code in CODES:
        changed = (
            "i"
            if (chr(code), change) == ("\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", str.lower)
            else change(chr(code))
        )
        if len(changed) != 1 or changed == chr(code):
            continue
        difference = ord(changed) - code
        first, last, step, previous = runs[-1] if runs else (0, 0, 0, 0)
        if previous == difference and (code - last == step or (first == last and code - last == 2)):
            runs[-1][1:3] = code, code - last
        else:
            runs.append([code, code, 1, difference])
    return "\n".join(textwrap.wrap(" ".join(f"{{{','.join(map(str, run))}}}," for run in runs), WIDTH))


def source() -> str:
    text = "".join([*properties(unicodedata.category), *properties(script_of)])
    literal = "\n".join(f'"{text[start : start + WIDTH]}"' for start in range(0, len(text), WIDTH))
    return (
        f"// Made by scripts/{Path(__file__).name} from the Unicode Character Database {unicodedata.unidata_version}.\n"
        f"constexpr std::string_view kProperties =\n{literal};\n"
        f"constexpr CaseRun kToLower[] = {{\n{case_runs(str.lower)}\n}};\n"
        f"constexpr CaseRun kToUpper[] = {{\n{case_runs(str.upper)}\n}};\n"
    )


if __name__ == "__main__":
    TABLES.write_text(source(), encoding="utf-8")
