#!/usr/bin/env python3
"""Intel PT: decoding beside libipt's block decoder, and `script` and `report` beside perf's.

Usage: bench/pt.py [decode] [compiler] [script] [report] [calls]   (default: all)

`compiler` needs qemu-x86_64, and a minute to record gcc. `calls` needs tmux.
"""
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

from measure import AUXC2C, BUILD, ROOT, Command, compare, expect_same, once, run, side_by_side

FIELDS = ["-F", "tid,ip,addr"]


def step(source: str, folder: Path, branches: int, *settings: str) -> Path:
    """Writes a run of the program, played until it has that many branches."""
    program, path = folder / Path(source).stem, folder / f"{Path(source).stem}-{branches}.data"
    if not program.exists():
        run(["cc", "-O2", "-g", "-Wl,-z,now", ROOT / source, "-o", program])

    def play(repeats: int) -> int:
        return int(run([BUILD / "tests" / "step_pt", "branch", "tsc", "mtc", "psb_period=16384",
                        *settings, f"repeats={repeats}", path, "--", program, "compute"]))

    play(branches // play(1) + 1)
    return path


def compare_decoding(name: str, path: Path) -> None:
    libipt: Command = [BUILD / "tests" / "libipt_blocks", path]
    instructions = int(run(libipt))
    # With only `e`, the whole flow is decoded and nothing is printed.
    decode: Command = [AUXC2C, "script", "--itrace=e", "-i", path]
    counted = run([AUXC2C, "script", "--itrace=i100000ie", "-F", "period", "-i", path]).split()
    if counted != ["100000"] * (instructions // 100_000):
        sys.exit(f"{name}: auxc2c and libipt count different instructions")
    expect_same([[AUXC2C, "script", "--itrace=pe", "-i", path, f"-j{jobs}"] for jobs in (1, 2, 7)])
    peer, one, every = side_by_side([libipt, ["taskset", "-c", "0", *decode, "-j1"], decode], 5)
    print(f"{name}, {instructions / 1e6:.0f}M instructions: libipt {peer.seconds:.2f} s; "
          f"auxc2c on one core {one.seconds:.2f} s, {one.megabytes:.0f} MB, "
          f"{peer.seconds / one.seconds:.1f}x; on all {peer.seconds / every.seconds:.1f}x")


def bench_decode(folder: Path) -> None:
    compare_decoding("Stepped", step("tests/programs/pt_flow.c", folder, 100_000_000))


def bench_compiler(folder: Path) -> None:
    compiler = run(["cc", "-print-prog-name=cc1"]).strip()
    source, path = folder / "source.i", folder / "cc1.data"
    run(["cc", "-E", ROOT / "tests/programs/pt_flow.c", "-o", source])
    run([BUILD / "tests" / "emulate_pt", path, compiler, "-quiet", "-O2", source,
         "-o", "/dev/null"])
    compare_decoding("cc1", path)


def bench_script(folder: Path) -> None:
    short, usual, long = (step("tests/programs/pt_flow.c", folder, branches)
                          for branches in (300_000, 20_000_000, 100_000_000))
    listing = ["script", "--itrace=b"]
    for jobs in 1, 2, 7:
        expect_same([["perf", *listing, *FIELDS, "-i", short],
                     [AUXC2C, *listing, *FIELDS, "-i", short, f"-j{jobs}"]])
    choices: list[list[str]] = [FIELDS, []]
    for fields in choices:
        compare(" ".join([*listing, *fields]) + ", 20M branches",
                [AUXC2C, *listing, *fields, "-i", usual], ["perf", *listing, *fields, "-i", usual])
    ours = once([AUXC2C, *listing, *FIELDS, "-i", long])
    print(f"100M branches: auxc2c {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")


def bench_report(folder: Path) -> None:
    for branches in 10_000_000, 100_000_000:
        path = step("bench/sorters.c", folder, branches, "cpus=2", "tick_period=10000")
        ours: Command = [AUXC2C, "report", "-i", path]
        if "moves" not in run(ours):
            sys.exit("the report lacks the counters that the threads fight over")
        expect_same([[*ours, "--json", f"-j{jobs}"] for jobs in (1, 2, 7)])
        peer: Command = ["perf", "report", "--stdio", "--itrace=i10000i", "-i", path]
        compare(f"report, {branches // 1_000_000}M branches", ours, peer)
        if branches == 10_000_000:
            compare("The same with --itrace=M", [*ours, "--itrace=M"], peer)


def time_viewer(folder: Path, path: Path) -> str:
    """Seconds from the start to the first screen, to the calls, and for keys that go far."""
    tmux: Command = ["tmux", "-f", "/dev/null", "-S", folder / "tmux"]

    def wait_for(pattern: str) -> str:
        deadline = time.perf_counter() + 120
        while time.perf_counter() < deadline:
            if found := re.search(pattern, run([*tmux, "capture-pane", "-p"]), re.M):
                return found[1]
            time.sleep(0.02)
        sys.exit(f"the viewer never showed {pattern}")

    start = time.perf_counter()
    pid = run([*tmux, "new-session", "-d", "-x", 120, "-y", 40, "-P", "-F", "#{pane_pid}",
               AUXC2C, "report", "-i", path]).strip()
    try:
        tab = wait_for(r"(\d) Calls")
        first_screen = time.perf_counter() - start
        run([*tmux, "send-keys", tab])
        calls = wait_for(r"([\d,]+) calls by")
        opened = time.perf_counter() - start
        run([*tmux, "send-keys", "*", "G", "PPage", "@", "1000", "Enter", "g", "G", "?"])
        wait_for("(Moving)")
        keys = time.perf_counter() - start - opened
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    finally:
        run([*tmux, "kill-server"])
    return (f"{calls} calls: first screen {first_screen:.2f} s, calls open at {opened:.2f} s, "
            f"{int(peak) * 1024 / 1e6:.0f} MB; opening all and jumping about {keys:.2f} s")


def bench_calls(folder: Path) -> None:
    for branches in 10_000_000, 100_000_000:
        path = step("bench/sorters.c", folder, branches, "cpus=2", "tick_period=10000")
        print(f"viewer, {branches // 1_000_000}M branches,", time_viewer(folder, path))
        if branches == 10_000_000:
            peer: Command = ["perf", "script", "--call-ret-trace", "-i", path]
            compare("--call-ret-trace", [AUXC2C, *peer[1:]], peer)
            compare("--perfetto, beside the same",
                    [AUXC2C, "script", "--perfetto", "-", "-i", path], peer)


def main() -> None:
    benchmarks: dict[str, Callable[[Path], None]] = {
        "decode": bench_decode, "compiler": bench_compiler, "script": bench_script,
        "report": bench_report, "calls": bench_calls}
    if not set(sys.argv[1:]) <= set(benchmarks):
        sys.exit(__doc__)
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder))


if __name__ == "__main__":
    main()
