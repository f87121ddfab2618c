#!/usr/bin/env python3
"""`report` beside `perf report` on the timer's samples."""
import argparse
import json
import os
import tempfile
from pathlib import Path

from measure import AUXC2C, ROOT, Command, run, side_by_side

FREQUENCY = 25_000
BUSY_THREADS = 2


def compress(folder: Path) -> Command:
    """Two busy threads that share nothing, for about a second."""
    text = b"".join(path.read_bytes() for path in sorted(ROOT.glob("[c-s]*/**/*.[ch]")))
    (folder / "text").write_bytes((text[:1 << 20].ljust(1 << 20)) * 6)
    return ["xz", f"-T{BUSY_THREADS}", "--block-size=512KiB", "-c", folder / "text"]


def reporting(program: Command, data: Path, samples: int, scattered: float) -> None:
    """That share of the samples is of real code with scattered accesses, the rest of false sharing."""
    shapes = data.with_name("shapes")
    run(["cc", "-O2", "-g", "-pthread", ROOT / "tests" / "programs" / "shapes.c", "-o", shapes])
    seconds = samples / FREQUENCY / min(BUSY_THREADS, len(os.sched_getaffinity(0)))
    script = f'"$0" thread-slots {seconds * (1 - scattered) * 1000:.0f}'
    if scattered:
        script += (f'; timeout {seconds * scattered:.2f} '
                   'sh -c \'while "$@" >/dev/null; do :; done\' sh "$@"; true')
    run([AUXC2C, "record", "--source", "timer", "-F", FREQUENCY, "-o", data, "--",
         "sh", "-c", script, shapes, *program])
    run(["sync", data])
    taken = json.loads(run([AUXC2C, "info", "--json", "-i", data]))["records"]["SAMPLE"]
    # Without --no-inline, perf can spend many minutes in addr2line.
    ours, perf = side_by_side([[AUXC2C, "report", "--stdio", "-i", data],
                               ["perf", "report", "--stdio", "--no-inline", "-i", data]], 7)
    print(f"{taken} samples, {scattered:.0%} of xz: auxc2c {ours.seconds:.2f} s, {ours.megabytes:.0f} MB (target 150); "
          f"perf report {perf.seconds:.2f} s, {perf.megabytes:.0f} MB; "
          f"{ours.seconds / perf.seconds:.2f}x as long (target 1)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_200_000,
                        help="timer ticks; those in the kernel give no sample")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = compress(folder)
        for scattered in 0, 0.5:
            reporting(program, folder / "long.data", options.samples, scattered)


if __name__ == "__main__":
    main()
