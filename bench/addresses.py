#!/usr/bin/env python3
"""How many of a trace's addresses --itrace=M recovers, and how many of those are wrong.

Usage: bench/addresses.py [--only-given] [--x86-64 COMMAND]... [--aarch64 COMMAND]...

Steps the heap cases of ../shared/workloads/sharing.c into Intel PT and CoreSight, and perl and sort
into Intel PT, with a tick every 10,000 instructions. An AArch64 program must be static.
"""
import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from measure import ROOT

sys.dont_write_bytecode = True
sys.path.append(str(ROOT / "tests" / "support"))
import traced_addresses as traced  # noqa: E402
from harness import SHARED  # noqa: E402

PT = "branch tsc mtc cpus=2 migrate_period=50000 "
TICKS = {"": "tick_period=10000", ", a tick in 300,000": "tick_period=300000", ", no ticks": ""}
ROUNDS = {"heap": 2000, "neighbour": 1000, "processes": 20000}
PERL = "$h{$_ * 7 % 101} .= sprintf('%d', $_) for 1..400; @a = map { /(.)\\1/ } sort values %h"
MOST_WRONG, LEAST_CONTENDED = 1e-4, 0.9


def show(name: str, path: Path, faults: list[str]) -> bool:
    found = traced.score(path)
    line = (f"{name:42} {found.used:9,} accesses, {found.right / found.used:6.1%} recovered, "
            f"{len(found.wrong)} wrong")
    if len(found.wrong) >= MOST_WRONG * found.right:
        faults.append(f"too many are wrong, such as {found.wrong[0]}")
    if found.contended:
        line += f"; {found.contended_right / found.contended:.1%} of the contended"
        faults += ["too few"] * (found.contended_right < LEAST_CONTENDED * found.contended)
    print("; ".join([line, *faults]), flush=True)
    return not faults


def known_cases(path: Path) -> list[bool]:
    results = []
    for source, build, step, settings in (
            ("pt", traced.build_for_pt, traced.step_into_pt, PT + TICKS[""]),
            ("etm", traced.build_for_coresight, traced.step_into_coresight, "ticks=10000")):
        for level in "-O0", "-O2":
            program = build(SHARED / "workloads/sharing.c", level, path.with_name(source + level))
            for case, rounds in ROUNDS.items():
                if (source, case) == ("etm", "processes"):
                    continue  # QEMU's log does not tell two processes apart
                step({path: settings}, [program, case, rounds])
                results.append(show(f"{source}: {case} {level}", path,
                                    traced.known_answer_faults(path, case, source)))
    return results


def x86_program(path: Path, command: list[str]) -> list[bool]:
    paths = {name: path.with_suffix(f".{number}") for number, name in enumerate(TICKS)}
    traced.step_into_pt({paths[name]: PT + TICKS[name] for name in TICKS}, command, from_entry=True)
    return [show(f"pt: {Path(command[0]).name}{name}", paths[name], []) for name in TICKS]


def aarch64_program(path: Path, command: list[str]) -> list[bool]:
    traced.step_into_coresight({path: "ticks=10000 moving"}, command)
    return [show(f"etm: {Path(command[0]).name}", path, [])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only-given", action="store_true")
    for name in "--x86-64", "--aarch64":
        parser.add_argument(name, action="append", type=shlex.split, default=[], metavar="COMMAND")
    options = parser.parse_args()
    usual = [["perl", "-e", PERL], ["sort", "-o", "/dev/null", *map(str, ROOT.glob("docs/*.md"))]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.data"
        results = [] if options.only_given else known_cases(path)
        for command in options.x86_64 + ([] if options.only_given else usual):
            results += x86_program(path, command)
        for command in options.aarch64:
            results += aarch64_program(path, command)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
