"""Times every operator beside ONNX Runtime. docs/performance.md describes the method."""

from __future__ import annotations

import argparse
import re
import statistics
from typing import NamedTuple

import loadstone
import report
from operator_sweep import catalogue
from operator_sweep.case import Case
from operator_sweep.timing import Engines, NotComparableError, Time
from workers import describe_machine

# A shorter run counts by its excess over an empty one.
SHORT_SECONDS = 20e-6
# An excess under this is noise.
LEAST_SECONDS = 2e-6
SLOW = 0.9
HEADING = "| Case | Threads | Microseconds | Times ORT |\n|---|--:|--:|--:|"


class Result(NamedTuple):
    case: Case
    threads: int
    seconds: tuple[float, float]
    ratio: float

    def row(self) -> str:
        times = " / ".join(f"{1e6 * seconds:.1f}" for seconds in self.seconds)
        return report.line(f"`{self.case.title}`".replace("|", "\\|"), self.threads, times, f"{self.ratio:.2f}")


def _ratio(ours: Time, theirs: Time) -> float:
    if max(ours.seconds, theirs.seconds) >= SHORT_SECONDS:
        return theirs.seconds / ours.seconds
    return max(theirs.excess, LEAST_SECONDS) / max(ours.excess, LEAST_SECONDS)


def _summary(results: list[Result]) -> str:
    rows = ["| Threads | Cases | Times ORT | Those of 20 µs or more | Under 0.9 | Lowest |\n|--:|--:|--:|--:|--:|--:|"]
    for threads in sorted({result.threads for result in results}):
        own = [result for result in results if result.threads == threads]
        ratios = [result.ratio for result in own]
        long = [result.ratio for result in own if max(result.seconds) >= SHORT_SECONDS]
        means = (f"{statistics.geometric_mean(group):.2f}" if group else "" for group in (ratios, long))
        rows.append(report.line(threads, len(own), *means, sum(ratio < SLOW for ratio in ratios), f"{min(ratios):.2f}"))
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", help="run the written cases whose title has a match")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.004, help="of a round")
    parser.add_argument("--write", action="store_true", help="put the summary and the slow cases into the docs")
    options = parser.parse_args()
    if options.only and options.write:
        parser.error("--write needs every case")
    cases = (
        [case for case in catalogue.written_cases() if re.search(options.only, case.title)]
        if options.only
        else catalogue.all_cases()
    )
    if not cases:
        parser.error("no case matches")

    engines, results, notes = Engines(options.rounds, options.seconds), [], {}
    print(f"{describe_machine()}.\n\n{HEADING}")
    for threads in options.threads:
        for case in cases:
            try:
                rounds = engines.time(case, threads)
            except NotComparableError as reason:
                notes[case.title] = str(reason)
                continue
            # The machine's speed drifts, so the round with the median ratio stands for all.
            ours, theirs = sorted(rounds, key=lambda pair: _ratio(*pair))[(len(rounds) - 1) // 2]
            results.append(Result(case, threads, (ours.seconds, theirs.seconds), _ratio(ours, theirs)))
            print(results[-1].row(), flush=True)
    print("", *(f"Not timed: {title}: {reason}" for title, reason in notes.items()), "", _summary(results), sep="\n")
    if options.only:
        return
    left = sorted(set(loadstone.get_supported_operators()) - {result.case.operator for result in results})
    print(f"\nWithout a case that both engines run alike: {', '.join(left)}.")
    if options.write:
        slowest = sorted((result for result in results if result.ratio < SLOW), key=lambda result: result.ratio)
        counts = f"{len(loadstone.get_supported_operators()) - len(left)} operators are timed, and {len(left)} are not."
        table = "\n".join([HEADING, *(result.row() for result in slowest[:20])])
        parts = f"{describe_machine()}. {counts}", _summary(results), "The slowest cases:", table
        report.write_section("operators", "\n\n".join(parts))


if __name__ == "__main__":
    main()
