#!/usr/bin/env python3
"""Patches each example with `fix --build`, and times the patch apart from it.

Also counts how often `diff` sees a change between two runs of an unchanged program.
"""
import argparse
import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import AUXC2C, ROOT, run, side_by_side

sys.path.append(str(ROOT / "tests" / "support"))
from edits import apply_patch  # noqa: E402


def build_command(source: Path, program: Path) -> list[str]:
    compiler = "c++" if source.suffix == ".cpp" else "cc"
    return [compiler, "-O2", "-g", "-pthread", str(source), "-o", str(program)]


def build(source: Path, program: Path) -> Path:
    run(build_command(source, program))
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


def hunt(example: Path, folder: Path, pairs: int) -> None:
    sources = folder / "sources"
    sources.mkdir()
    edited = sources / example.name
    edited.write_text(example.read_text())
    start = time.perf_counter()
    proof = json.loads(run([AUXC2C, "fix", "--json", "--source-root", sources, "--build",
                            shlex.join(build_command(Path(example.name), Path("program"))),
                            "--", "./program"]))
    took = time.perf_counter() - start
    if not proof["patch"]:
        sys.exit(f"{example.name}: no patch: {proof['left']}")
    apply_patch(proof["patch"].encode(), sources)
    slow, fast = build(example, folder / "slow"), build(edited, folder / "fast")
    was, now = side_by_side([[slow], [fast]], 5)
    verdict = changes(record(slow, "before.data"), record(fast, "after.data"))
    false_changes = sum(changes(record(slow, "a.data"), record(slow, "b.data")) != ["same"]
                        for _ in range(pairs))
    claim = "{wall:.1f}x ({low:.1f} to {high:.1f})".format(**proof["speedup"])
    print(f"{example.name:18} {claim} in {took:.0f} s; timed apart: {was.seconds / now.seconds:.1f}x; "
          f"diff: {', '.join(verdict)}; {false_changes} false changes in {pairs} pairs", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", type=Path,
                        default=sorted((ROOT / "examples").glob("*.c*")))
    parser.add_argument("--pairs", type=int, default=20, help="of unchanged recordings for diff")
    options = parser.parse_args()
    for example in options.examples:
        with tempfile.TemporaryDirectory() as folder:
            hunt(example, Path(folder), options.pairs)


if __name__ == "__main__":
    main()
