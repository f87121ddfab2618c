#!/usr/bin/env python3
"""What watching for lock waits adds to the cost of recording, and how true its seconds are."""
import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import AUXC2C, ROOT, Command, run
from overhead import compress


def recorded(data: Path, program: Command, *options: str) -> tuple[float, float]:
    """Seconds of wall time, and of the recorder's own CPU time."""
    # The shell reads its parent's account as it ends. Children's time is not in that.
    script = '"$@" >/dev/null; cat /proc/$PPID/task/*/schedstat'
    words = [AUXC2C, "record", *options, "-o", data, "--", "sh", "-c", script, "sh", *program]
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=True)
    wall = time.perf_counter() - start
    return wall, sum(int(line.split()[0]) for line in done.stdout.splitlines()) / 1e9


def cost(name: str, data: Path, program: Command, rounds: int) -> None:
    pairs = [(recorded(data, program), recorded(data, program, "--no-waits"))
             for _ in range(rounds)]
    slower = sorted(watched[0] / plain[0] - 1 for watched, plain in pairs)
    spent = statistics.median((watched[1] - plain[1]) / watched[0] for watched, plain in pairs)
    print(f"{name}: {statistics.median(slower):+.1%} of wall time ({rounds} pairs from "
          f"{slower[0]:+.1%} to {slower[-1]:+.1%}); the recorder uses {spent:.1%} of a CPU more")


def accuracy(data: Path, program: Command) -> None:
    waited = float(run([AUXC2C, "record", "-o", data, "--", *program]))
    blocked = json.loads(run([AUXC2C, "report", "--json", "-i", data]))["time"]["blocked"]
    print(f"{program[1]}: {blocked:.2f} s on locks, and {waited:.2f} s by the program's own clock")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="pairs of runs of each program")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as name:
        data, waits = Path(name) / "perf.data", Path(name) / "waits"
        run(["c++", "-std=c++20", "-O2", "-g", "-pthread", ROOT / "tests/programs/waits.cpp",
             "-o", waits])
        accuracy(data, [waits, "locks", 2000])
        accuracy(data, [waits, "busy", 2000])
        cost("xz -T2", data, compress(Path(name)), rounds)
        for threads in 4, 500:
            cost(f"{threads} threads that do little but switch", data,
                 [waits, "switching", threads, 300_000], rounds)


if __name__ == "__main__":
    main()
