#!/usr/bin/env python3
"""Applies the patch to each example, and shows the speed-up beside the predicted bound.

Also counts how often `diff` sees a change between two runs of an unchanged program.
"""
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import AUXC2C, ROOT, run, side_by_side

sys.path.append(str(ROOT / "tests" / "support"))
from edits import apply_patch  # noqa: E402

PAIRS = 20


def build(source: Path, program: Path) -> Path:
    run(["c++" if source.suffix == ".cpp" else "cc", "-O2", "-g", "-pthread", source, "-o", program])
    return program


def record(program: Path, name: str) -> Path:
    path = program.with_name(name)
    run([AUXC2C, "record", "-o", path, "--", program])
    return path


def changes(before: Path, after: Path) -> list[str]:
    done = subprocess.run([AUXC2C, "diff", "--json", before, after], capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return [finding["change"] for finding in json.loads(done.stdout)["findings"]]


def hunt(example: Path, folder: Path) -> None:
    slow = build(example, folder / "slow")
    before = record(slow, "before.data")
    advice = json.loads(run([AUXC2C, "report", "--json", "-i", before]))["findings"][0]["advice_details"]
    edited = folder / example.name
    edited.write_text(example.read_text())
    apply_patch(run([AUXC2C, "fix", "-i", before, "--source-root", folder]).encode(), folder)
    fast = build(edited, folder / "fast")
    verdict = changes(before, record(fast, "after.data"))
    was, now = side_by_side([[slow], [fast]], 5)
    false_changes = sum(changes(record(slow, "a.data"), record(slow, "b.data")) != ["same"]
                        for _ in range(PAIRS))
    bound = f"{advice['most_speedup']:.1f}x" if advice["most_speedup"] else "none"
    print(f"{example.name:18} diff: {', '.join(verdict)}; {was.seconds / now.seconds:.1f}x faster, "
          f"bound {bound}; {false_changes} false changes in {PAIRS} pairs")


def main() -> None:
    for example in sorted((ROOT / "examples").glob("*.c*")):
        with tempfile.TemporaryDirectory() as folder:
            hunt(example, Path(folder))


if __name__ == "__main__":
    main()
