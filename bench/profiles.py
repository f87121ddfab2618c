#!/usr/bin/env python3
"""`report --profile` beside perf's two profiles, and what a profile adds to the other reports."""
import tempfile
from pathlib import Path

from measure import AUXC2C, BUILD, compare, expect_same, run, side_by_side


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bench.data"
        report = [str(AUXC2C), "report", "-i", str(path)]
        run([BUILD / "tests" / "bench_trace", "pebs", 1_000_000, path])
        expect_same([[*report, "--profile", "-j", jobs] for jobs in ("1", "2", "5")])
        for peer in ["report"], ["mem", "report"]:
            compare(f"1M, beside perf {' '.join(peer)}", [*report, "--profile"],
                    ["perf", *peer, "--stdio", "-i", path])
        run([BUILD / "tests" / "bench_trace", "pebs", 10_000_000, path])
        run(["sync", path])
        options = ["--brief", "--json", "--profile"]
        costs = side_by_side([[*report, option] for option in options], 9)
        for option, cost in zip(options, costs):
            print(f"10M, {option}: {cost.seconds:.3f} s, {cost.megabytes:.0f} MB; "
                  f"{cost.seconds / costs[0].seconds:.2f}x as long as --brief")


if __name__ == "__main__":
    main()
