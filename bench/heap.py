#!/usr/bin/env python3
"""How much `record --heap`, sampling included, slows a program that does little but allocate."""
import statistics
import tempfile
from pathlib import Path

from measure import AUXC2C, ROOT, Command, run

ROUNDS = 11
SCATTERED = 2654435761
CASES: dict[str, Command] = {
    "scattered keys": [300000, SCATTERED],
    "scattered keys, after starting a thread": [300000, SCATTERED, "threaded"],
    "ascending keys": [400000, 1],
    "ascending keys, after starting a thread": [400000, 1, "threaded"],
    "ascending keys, in a second thread": [400000, 1, "elsewhere"],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program, data = Path(folder) / "string_map", Path(folder) / "perf.data"
        run(["c++", "-O2", "-pthread", ROOT / "bench" / "string_map.cpp", "-o", program])
        for name, arguments in CASES.items():
            plain: Command = [program, *arguments]
            commands = [[AUXC2C, "record", *heap, "-o", data, "--", *plain]
                        for heap in (["--heap"], [])]
            rounds = [[float(run(command)) for command in (*commands, plain)]
                      for _ in range(ROUNDS)]
            tracked, sampled = (statistics.median(times[column] / times[2] - 1 for times in rounds)
                                for column in (0, 1))
            print(f"{name:42} {tracked:4.0%} slower; by sampling alone {sampled:4.0%}")


if __name__ == "__main__":
    main()
