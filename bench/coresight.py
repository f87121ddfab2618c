#!/usr/bin/env python3
"""CoreSight: `script` beside `perf script`, on a program that is run in QEMU and repeated.

Needs aarch64-linux-gnu-gcc, qemu-aarch64, and a perf that was built with OpenCSD.
"""
import re
import subprocess
import tempfile
from pathlib import Path

from measure import AUXC2C, BUILD, ROOT, compare, expect_same, run, side_by_side

REPEATS = 100


def generate(folder: Path) -> tuple[Path, int]:
    """Gives the recording, and its number of instructions."""
    program, log, path = folder / "sorters", folder / "steps.log", folder / "perf.data"
    run(["aarch64-linux-gnu-gcc", "-O2", "-static", ROOT / "bench/sorters.c",
         "-o", program])
    usage = subprocess.run(["qemu-aarch64", "-h"], capture_output=True, text=True).stdout
    run(["qemu-aarch64", "-one-insn-per-tb" if "one-insn" in usage else "-singlestep",
         "-d", "exec,nochain", "-D", log, program])
    threads: dict[str, list[str]] = {}
    for thread, ip in re.findall(r"^Trace (\d+): \w+ \[\w+/0*(\w+)/", log.read_text(), re.M):
        steps = threads.setdefault(thread, [])
        # QEMU logs an instruction again when it has to restart it.
        if steps[-1:] != [f"{thread} {ip}\n"]:
            steps.append(f"{thread} {ip}\n")
    # Each thread ends in a system call, after which the trace may go on anywhere.
    subprocess.run([BUILD / "tests" / "write_etm", program, path], check=True, text=True,
                   input="".join("".join(steps) * REPEATS for steps in threads.values()))
    return path, REPEATS * sum(map(len, threads.values()))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, instructions = generate(Path(folder))
        listing = ["script", "--itrace=b", "-i", str(path)]
        fields = ["-F", "tid,ip,addr"]
        expect_same([[AUXC2C, *listing, *fields, f"-j{jobs}"] for jobs in (1, 2, 7)])
        print(f"{instructions / 1e6:.0f}M instructions")
        choices: list[list[str]] = [fields, []]
        for more in choices:
            compare(" ".join([*listing[:2], *more]), [AUXC2C, *listing, *more],
                    ["perf", *listing, *more])
        one, every = side_by_side([["taskset", "-c", "0", AUXC2C, *listing], [AUXC2C, *listing]], 3)
        print(f"All cores are {one.seconds / every.seconds:.1f} times as fast as one")


if __name__ == "__main__":
    main()
