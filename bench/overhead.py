#!/usr/bin/env python3
"""`report` beside `perf report` on the timer's samples."""
import argparse
import json
import os
import shlex
import tempfile
from pathlib import Path

from measure import AUXC2C, ROOT, Command, expect_same, run, side_by_side

FREQUENCY = 25_000
BUSY_THREADS = 2
MANY_JOBS = 16


def compress(folder: Path) -> Command:
    """Two busy threads that share nothing, for about a second."""
    text = b"".join(path.read_bytes() for path in sorted(ROOT.glob("[c-s]*/**/*.[ch]")))
    (folder / "text").write_bytes((text[:1 << 20].ljust(1 << 20)) * 6)
    return ["xz", f"-T{BUSY_THREADS}", "--block-size=512KiB", "-c", folder / "text"]


def repeated(program: Command, seconds: float, copies: int = 1) -> str:
    loop = f"while {shlex.join(map(str, program))} >/dev/null; do :; done"
    return f"timeout {seconds:.2f} sh -c {shlex.quote(loop)} & " * copies + "wait"


def workloads(folder: Path, seconds: float) -> dict[str, str]:
    """Shell scripts that keep two CPUs busy for that long."""
    programs, shapes = ROOT / "tests" / "programs", folder / "shapes"
    run(["cc", "-O2", "-g", "-pthread", programs / "shapes.c", "-o", shapes])
    compiler: Command = ["c++", "-O2", "-S", "-o", "-", programs / "containers.cpp"]
    return {
        "false sharing": f"{shapes} thread-slots {seconds * 1000:.0f}",
        "xz": repeated(compress(folder), seconds),
        "g++": repeated(compiler, seconds, BUSY_THREADS),
    }


def reporting(name: str, script: str, data: Path) -> None:
    run([AUXC2C, "record", "--source", "timer", "-F", FREQUENCY, "-o", data, "--",
         "sh", "-c", script])
    run(["sync", data])
    taken = json.loads(run([AUXC2C, "info", "--json", "-i", data]))["records"]["SAMPLE"]
    report: Command = [AUXC2C, "report", "--stdio", "-i", data]
    expect_same([[*report, "-j", jobs] for jobs in (1, 2, MANY_JOBS)])
    # Without --no-inline, perf can spend many minutes in addr2line.
    ours, perf = side_by_side([report, ["perf", "report", "--stdio", "--no-inline", "-i", data]], 5)
    one, many = side_by_side([[*report, "-j", jobs] for jobs in (1, MANY_JOBS)], 1)
    print(f"{name}, {taken} ticks: auxc2c {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; "
          f"perf report {perf.seconds:.2f} s, {perf.megabytes:.0f} MB; "
          f"{ours.seconds / perf.seconds:.2f}x as long; each further job "
          f"{(many.megabytes - one.megabytes) / (MANY_JOBS - 1):.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000, help="timer ticks")
    options = parser.parse_args()
    seconds = options.samples / FREQUENCY / min(BUSY_THREADS, len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, script in workloads(folder, seconds).items():
            reporting(name, script, folder / "long.data")


if __name__ == "__main__":
    main()
