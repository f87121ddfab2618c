#!/usr/bin/env python3
"""`auxc2c run`, unprivileged, on threaded programs from Debian that no threshold was tuned on.

Keep it so: a program that helps to mend the model must leave this list for another.
"""
import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.dont_write_bytecode = True
from accuracy import NOBODY, ROOT, give_away, write_text  # noqa: E402

MOST_SHARE = 0.01
PROGRAMS = {  # by Debian's package
    "minimap2": "minimap2 -t2 -v0 -o mapped genome.fa reads.fa",
    "lbzip2": "lbzip2 -n2 -c text",
    "plzip": "plzip -n2 -1 -B1MiB -kf text",
    "p7zip-full": "7z a -mmt2 -mx3 -bd -tbzip2 -so unused text",
    "par2": "par2 create -q -t2 -r20 parity text",
    "squashfs-tools": "mksquashfs text image -noappend -quiet -no-progress -processors 2",
    "x264": "x264 --quiet --threads 2 --input-res 640x360 -o video.264 video.yuv",
    "libjxl-tools": "cjxl --quiet --num_threads 2 picture.ppm picture.jxl",
    "ripgrep": r"rg -j2 -c \b(\w)\w+\s\w*e{2}\w*\s.*u\b text text text text text text text text",
    "primesieve": "primesieve -t2 -q 1e10",
}


def write_inputs(folder: Path) -> None:
    write_text(folder / "text")
    dice = random.Random(1)
    genome = "".join(dice.choices("ACGT", k=3_000_000))
    (folder / "genome.fa").write_text(f">genome\n{genome}\n")
    starts = (dice.randrange(len(genome)) for _ in range(6000))
    (folder / "reads.fa").write_text("".join(f">{at}\n{genome[at:at + 4000]}\n" for at in starts))
    noise = dice.randbytes(8192)
    texture = bytes((i // 9 + noise[i % 8192] // 8) % 256 for i in range(16384))

    def rows(count: int, width: int, shift: int) -> bytes:
        return b"".join(texture[(row * 3 + shift) % 4096:][:width] for row in range(count))

    (folder / "video.yuv").write_bytes(b"".join(rows(540, 640, 2 * at) for at in range(200)))
    (folder / "picture.ppm").write_bytes(b"P6 2000 1500 255\n" + rows(1500, 6000, 0))


def judge(auxc2c: Path, command: list[str], folder: Path) -> tuple[int, dict[str, Any]]:
    for old in folder.glob("parity*"):
        old.unlink()
    user: dict[str, Any] = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryFile() as log:
        done = subprocess.run([auxc2c, "run", "--json", "--fail-on", "any:5", "--", *command],
                              cwd=folder, stdout=subprocess.PIPE, stderr=log, check=False,
                              env=os.environ | {"HOME": str(folder)},
                              **(user if os.geteuid() == 0 else {}))
    if not done.stdout:
        sys.exit(f"{' '.join(command)}: auxc2c exited with {done.returncode}")
    return done.returncode, json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auxc2c", type=Path, default=ROOT / "build" / "auxc2c")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    missing = [name for name, line in PROGRAMS.items() if not shutil.which(line.split()[0])]
    if missing:
        sys.exit(f"apt-get install {' '.join(missing)}")
    faults = 0
    with tempfile.TemporaryDirectory(prefix="auxc2c-alarms-") as scratch:
        folder = Path(scratch)
        auxc2c = Path(shutil.copy(options.auxc2c, folder))
        write_inputs(folder)
        give_away(folder)
        print(f"{'program':12}{'passed':>7}{'largest':>9}{'in all':>8}{'could hide':>12}",
              " (the worst run's)")
        for line in PROGRAMS.values():
            runs = [judge(auxc2c, line.split(), folder) for _ in range(options.runs)]
            passed = sum(status == 0 and report["conclusive"] for status, report in runs)
            reported = max(sum(finding["share"] for finding in report["findings"]) +
                           report["below_floor"]["share"] for _, report in runs)
            largest = max((finding["share"] for _, report in runs
                           for finding in report["findings"]), default=0)
            blindest = max((report for _, report in runs),
                           key=lambda report: float(report["account"]["could_hide"]))
            names = {finding["name"] for _, report in runs for finding in report["findings"]}
            print(f"{line.split()[0]:12}{passed:4}/{options.runs:<2}{largest:9.2%}{reported:8.2%}"
                  f"{blindest['account']['could_hide']:12.1%} ", *sorted(names),
                  blindest["why_inconclusive"] or "", flush=True)
            faults += reported > MOST_SHARE or passed < options.runs
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
