#!/usr/bin/env python3
"""Compares the cost that `auxc2c measure` gives with the CPU time that padding really saves.

A case is a hit if the two are within 10 points; no figure is a miss. Fails unless nine in ten are
hits, or if something is called worth fixing where padding saves under 2%.

What a transfer costs can change severalfold within seconds, so the two are taken in turn: each run
that `measure` starts is held at a gate while the program is timed plainly.
"""
import argparse
import json
import os
import resource
import select
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from measure import AUXC2C, run

SHAPES = ("atomic", "store", "update", "reader")
ROUNDS = (0, 20, 100, 500)
TOLERANCE = 0.10
NO_SAVING = 0.02
LEAST_RUNS = 5
UNCROWDED = 0.8


@dataclass
class Case:
    name: str
    shared: list[str]
    padded: list[str]


@dataclass
class Timing:
    cpu: float
    wall: float


def uncrowded(timings: list[Timing]) -> list[float]:
    """The CPU seconds of the runs that had their CPUs to themselves."""
    cpus = sorted(each.cpu / each.wall for each in timings)[-2]
    return [each.cpu for each in timings if each.cpu / each.wall >= UNCROWDED * cpus]


@dataclass
class Timings:
    """Of runs that auxc2c has no part in."""
    shared: list[Timing]
    padded: list[Timing]

    def saving(self) -> float:
        return 1 - statistics.mean(uncrowded(self.padded)) / statistics.mean(uncrowded(self.shared))

    def spread(self) -> str:
        shared, padded = uncrowded(self.shared), statistics.mean(uncrowded(self.padded))
        return f"{1 - padded / min(shared):.0%} to {1 - padded / max(shared):.0%}"


@dataclass
class Outcome:
    share: float
    measured: Optional[float]
    is_worth_fixing: bool
    timings: Timings
    remark: str

    def is_hit(self) -> bool:
        return self.measured is not None and abs(self.measured - self.timings.saving()) <= TOLERANCE

    def is_false_alarm(self) -> bool:
        return self.is_worth_fixing and self.timings.saving() < NO_SAVING


def workload_cases(source: Path, folder: Path) -> list[Case]:
    shared, padded = str(folder / "shared"), str(folder / "padded")
    run(["cc", "-O2", "-g", "-pthread", source, "-o", shared])
    run(["cc", "-O2", "-g", "-pthread", "-DPAD", source, "-o", padded])
    return [Case(f"{shape}-{rounds}", [shared, shape, str(rounds)], [padded, shape, str(rounds)])
            for shape in SHAPES for rounds in ROUNDS]


def timing_of(command: list[str]) -> Timing:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
                  time.perf_counter() - start)


def time_once_more(case: Case, timings: Timings) -> None:
    # The padded program is steady, and runs less often.
    if len(timings.shared) % 2 == 0:
        timings.padded.append(timing_of(case.padded))
    timings.shared.append(timing_of(case.shared))


def measure_in_turn(case: Case, folder: Path, timings: Timings) -> str:
    """Gives the JSON report."""
    held = ["sh", "-c", 'echo >"$0/arrived"; read word <"$0/gate"; exec "$@"', str(folder)]
    arrived = os.open(folder / "arrived", os.O_RDWR)
    with open(folder / "report", "w") as report, open(folder / "log", "w") as log, subprocess.Popen(
            [str(AUXC2C), "measure", "--json", "-o", str(folder / "perf.data"), "--", *held,
             *case.shared], stdin=subprocess.DEVNULL, stdout=report, stderr=log) as measure:
        while measure.poll() is None:
            if select.select([arrived], [], [], 0.2)[0]:
                os.read(arrived, 1)
                with open(folder / "gate", "w"):
                    time_once_more(case, timings)
    os.close(arrived)
    if measure.returncode:
        sys.exit((folder / "log").read_text())
    return (folder / "report").read_text()


def try_case(case: Case, folder: Path) -> Outcome:
    saved = Timings([], [])
    report = json.loads(measure_in_turn(case, folder, saved))
    while len(saved.shared) < LEAST_RUNS:
        time_once_more(case, saved)
    # Padding does nothing for true sharing.
    findings = [each for each in report["findings"] if each["verdict"] != "true-sharing"]
    share = sum(each["share"] for each in findings)
    if not findings:
        return Outcome(share, 0 if report["conclusive"] else None, False, saved, "no finding")
    if not findings[0]["measured"]:
        return Outcome(share, None, False, saved, findings[0]["why_unmeasured"])
    costs = [each["measured"] for each in findings if each["measured"]]
    top = costs[0]
    return Outcome(share, sum(cost["cpu_share"] for cost in costs),
                   any(cost["worth"] == "worth-fixing" for cost in costs), saved,
                   f"{top['worth']}, {top['low']:.0%} to {top['high']:.0%}, {top['runs']} runs")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", type=Path, metavar="gain.c",
                        help="a source that takes SHAPE ROUNDS, and that -DPAD fixes")
    parser.add_argument("--program", nargs=3, action="append", default=[],
                        metavar=("NAME", "COMMAND", "PADDED_COMMAND"), help="may be repeated")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as store-20")
    options = parser.parse_args()
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        cases = workload_cases(options.workload, Path(scratch)) if options.workload else []
        cases += [Case(name, shlex.split(shared), shlex.split(padded))
                  for name, shared, padded in options.program]
        cases = [case for case in cases if not options.only or case.name in options.only]
        if not cases:
            parser.error("nothing to run")
        os.mkfifo(Path(scratch, "arrived"))
        os.mkfifo(Path(scratch, "gate"))
        print(f"{'Case':20}{'Share':>6}{'Measured':>10}{'Saved':>7}{'Run by run':>14}")
        for case in cases:
            outcome = try_case(case, Path(scratch))
            outcomes.append(outcome)
            measured = "-" if outcome.measured is None else f"{outcome.measured:.1%}"
            print(f"{case.name:20}{outcome.share:6.0%}{measured:>10}"
                  f"{outcome.timings.saving():7.1%}{outcome.timings.spread():>14}  "
                  f"{'hit ' if outcome.is_hit() else 'MISS'}  {outcome.remark}", flush=True)
    hits = sum(outcome.is_hit() for outcome in outcomes)
    alarms = sum(outcome.is_false_alarm() for outcome in outcomes)
    print(f"{hits} of {len(outcomes)} within {TOLERANCE * 100:.0f} points; {alarms} false alarms")
    return 0 if 10 * hits >= 9 * len(outcomes) and not alarms else 1


if __name__ == "__main__":
    sys.exit(main())
