#!/usr/bin/env python3
"""`report` beside `perf c2c report` on a million samples, and beside `cat` on ten million."""
import sys
import tempfile
from pathlib import Path

from measure import AUXC2C, BUILD, once, run, side_by_side


def generate(source: str, samples: int, path: Path) -> None:
    run([BUILD / "tests" / "bench_trace", source, samples, path])
    run(["sync", path])
    reports = {run([AUXC2C, "report", "--stdio", "-i", path, "-j", jobs]) for jobs in (1, 2, 5)}
    if len(reports) != 1 or "alse sharing" not in reports.pop():
        sys.exit(f"{source}: the report is wrong, or depends on the number of threads")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bench.data"
        report = [AUXC2C, "report", "--stdio", "-i", path]
        for source in "pebs", "spe":
            generate(source, 1_000_000, path)
            ours, = side_by_side([report], 9)
            perf = once(["perf", "c2c", "report", "--stdio", "-i", path])
            print(f"{source:4}  1M: auxc2c {ours.seconds:.3f} s, {ours.megabytes:.0f} MB; perf c2c "
                  f"{perf.seconds:.1f} s, {perf.megabytes:.0f} MB; {perf.seconds / ours.seconds:.0f}x faster")
            generate(source, 10_000_000, path)
            ours, cat = side_by_side([report, ["cat", path]], 9)
            print(f"{source:4} 10M: auxc2c {ours.seconds:.3f} s, {ours.megabytes:.0f} MB; cat "
                  f"{cat.seconds:.3f} s ({path.stat().st_size / 1e6:.0f} MB); "
                  f"{ours.seconds / cat.seconds:.1f}x as long")


if __name__ == "__main__":
    main()
