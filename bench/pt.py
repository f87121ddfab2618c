#!/usr/bin/env python3
"""Intel PT: `script` beside `perf script`, and decoding beside libipt's own block decoder.

Usage: bench/pt.py [BRANCHES]   (default: ten million)
"""
import sys
import tempfile
from pathlib import Path

from measure import AUXC2C, BUILD, ROOT, Command, once, run, side_by_side

LISTING = ["script", "--itrace=b", "-F", "tid,ip,addr", "-i"]


def generate(program: Path, repeats: int, path: Path) -> int:
    """Writes a run of the program, played `repeats` times, and returns its number of branches."""
    return int(run([BUILD / "tests" / "step_pt", "branch", "tsc", "mtc", "psb_period=16384",
                    f"repeats={repeats}", path, "--", program, "compute"]))


def compare_listings(path: Path, branches: int) -> None:
    ours, = side_by_side([[AUXC2C, *LISTING, path]], 5)
    perf = once(["perf", *LISTING, path])
    print(f"{branches / 1e6:.1f}M branches: auxc2c {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; "
          f"perf {perf.seconds:.1f} s, {perf.megabytes:.0f} MB; "
          f"{perf.seconds / ours.seconds:.1f}x faster")


def compare_decoding(path: Path) -> None:
    libipt: Command = [BUILD / "tests" / "libipt_blocks", path]
    instructions = int(run(libipt))
    # With only `e`, the whole flow is decoded and nothing is printed.
    decode: Command = [AUXC2C, "script", "--itrace=e", "-i", path]
    names = "libipt's block loop", "auxc2c, one thread", "auxc2c, all threads"
    costs = side_by_side([libipt, [*decode, "-j1"], decode], 3)
    for name, cost in zip(names, costs):
        print(f"{name}: {instructions / cost.seconds / 1e6:.0f}M instructions/s, "
              f"{costs[0].seconds / cost.seconds:.1f}x libipt")


def main() -> None:
    wanted = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with tempfile.TemporaryDirectory() as folder:
        program, path = Path(folder) / "pt_flow", Path(folder) / "bench.data"
        run(["cc", "-O2", "-Wl,-z,now", ROOT / "tests/programs/pt_flow.c", "-o", program])
        repeats = wanted // generate(program, 1, path) + 1
        if run([AUXC2C, *LISTING, path]) != run(["perf", *LISTING, path]):
            sys.exit("auxc2c and perf list different branches")
        compare_listings(path, generate(program, repeats, path))
        branches = generate(program, 10 * repeats, path)
        ours = once([AUXC2C, *LISTING, path])
        print(f"{branches / 1e6:.1f}M branches: auxc2c {ours.seconds:.2f} s, {ours.megabytes:.0f} MB")
        compare_decoding(path)


if __name__ == "__main__":
    main()
