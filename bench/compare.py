"""Times Loadstone beside ONNX Runtime and OpenVINO. docs/performance.md describes the method."""

from __future__ import annotations

import argparse

import cases
import chart
import on_gpu
import report
from devtools.shell import ROOT
from measuring import measure
from suite.environments import OPENVINO_VERSION
from suite.wheels import Unavailable
from workers import WorkerEndedError, describe_machine, processor_facts

GROUPS = {"suite": cases.SUITE, "others": cases.OTHERS, "unseen": cases.UNSEEN, "tenfold": cases.TENFOLD}


def saturates_bytes() -> bool:
    """Whether ONNX Runtime's products of uint8 and int8 are wrong on this processor."""
    flags = processor_facts().get("flags", "").split()
    return "sse2" in flags and not {"avx512_vnni", "avx_vnni"} & set(flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", choices=GROUPS, default="suite")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains this")
    parser.add_argument("--rounds", type=int, choices=range(2, 1000), default=11, metavar="N")
    parser.add_argument("--provider", choices=("cpu", *on_gpu.ENGINES), default="cpu")
    parser.add_argument("--no-openvino", action="store_true")
    parser.add_argument("--write", action="store_true", help=f"put the results into {report.PAGE.relative_to(ROOT)}")
    options = parser.parse_args()
    group = cases.with_unsigned_twins(GROUPS[options.group]) if saturates_bytes() else GROUPS[options.group]
    chosen = [case for case in group if options.only.lower() in case.name.lower()]
    if not chosen:
        parser.error(f"no case matches. They are: {'; '.join(case.name for case in group)}")
    if options.write and options.only:
        parser.error("--write needs the whole group")
    if options.provider != "cpu":
        on_gpu.compare(chosen, options.provider, options.rounds, options.write)
        return

    machine = describe_machine() + ("" if options.no_openvino else f" / OpenVINO {OPENVINO_VERSION}")
    print(f"{machine}, {options.rounds} rounds.\n\n{report.HEADING}", flush=True)
    results = []
    for case in chosen:
        for threads in (1, 2):
            results.append(measure(case, threads, options.rounds, not options.no_openvino))
            print(report.row(results[-1]), flush=True)
    summary = [] if options.group == "tenfold" else [report.summary(results)]
    print("", *summary, sep="\n")
    if options.write:
        table = "\n".join([report.HEADING, *map(report.row, results)])
        report.write_section(options.group, "\n\n".join([f"{machine}, {options.rounds} rounds.", *summary, table]))
        if options.group == "suite":
            report.PAGE.with_name("speed.svg").write_text(chart.draw(results, machine), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (Unavailable, WorkerEndedError) as reason:
        raise SystemExit(f"error: {reason}.") from None
