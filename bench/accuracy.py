#!/usr/bin/env python3
"""How often `auxc2c run`, with default options and no privileges, gives the known answer."""
import argparse
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "tests" / "support"))
import verdicts  # noqa: E402

NOBODY = 65534
INNOCENT_TOOLS = {
    "xz": "xz -T2 -1 --block-size=1MiB -kf {}",
    "zstd": "zstd -T2 -9 -B2MiB -qf {}",
    "sort": "sort --parallel=2 -S200M -o {0}.sorted {0}",
}


@dataclass
class Trial:
    name: str
    command: list[str]
    verdict: str
    names: list[str]


def give_away(path: Path) -> None:
    if os.geteuid() == 0:
        os.chown(path, NOBODY, NOBODY)


def write_text(path: Path) -> None:
    generator = random.Random(1)
    words = ["".join(generator.choices("etaoinshrdlu", k=6)) for _ in range(5000)]
    path.write_text("".join(" ".join(generator.choices(words, k=4)) + "\n" for _ in range(700000)))


def trials(options: argparse.Namespace, folder: Path) -> Iterator[Trial]:
    answers = verdicts.read_answers(verdicts.PROGRAMS / "answers.tsv")
    if options.answers:
        answers = verdicts.read_answers(options.answers, options.program.resolve()) + answers
    for answer in answers:
        for level in options.levels:
            name = f"{answer.source.name} {answer.case} -O{level}"
            if re.search(options.only, name) and shutil.which(
                    verdicts.COMPILERS[answer.source.suffix][0]):
                program = verdicts.build(answer.source, level, folder)
                yield Trial(name, [str(program), answer.case], answer.verdict, answer.names)
    text = folder / "text"
    for name, command in INNOCENT_TOOLS.items():
        if re.search(options.only, name) and shutil.which(name):
            if not text.exists():
                write_text(text)
                give_away(text)
            yield Trial(name, [word.format(text) for word in command.split()], "none", [])


def report_of(auxc2c: Path, command: list[str], folder: Path) -> dict[str, Any]:
    user: dict[str, Any] = {}
    if os.geteuid() == 0:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    done = subprocess.run([str(auxc2c), "run", "--json", "--", *command], cwd=folder, text=True,
                          capture_output=True, check=False, **user)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)}: auxc2c exited with {done.returncode}\n{done.stderr}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def run_trial(trial: Trial, options: argparse.Namespace, auxc2c: Path, folder: Path) -> int:
    runs, reports = options.runs, []
    mistakes: Counter[str | None] = Counter()
    for run in range(runs):
        reports.append(report_of(auxc2c, trial.command, folder))
        mistake = verdicts.mistake(reports[-1], trial.verdict, trial.names)
        mistakes[mistake] += 1
        if mistake and options.keep:
            subprocess.run([auxc2c, "archive", "-i", folder / "perf.data", "-o",
                            options.keep / f"{trial.name} {run}.tar.zst"], capture_output=True, check=True)
    hits = mistakes.pop(None, 0)
    shares = [report["findings"][0]["share"] for report in reports if report["findings"]]
    share = f"{statistics.median(shares):4.0%}" if shares else "   -"
    notes = "; ".join(f"{count}x {text}" for text, count in mistakes.most_common(2))
    print(f"{trial.name:36} {hits:3}/{runs:<3} {share}  {notes}".rstrip(), flush=True)
    return hits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--auxc2c", type=Path, default=ROOT / "build" / "auxc2c")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--levels", nargs="+", default=["0", "2"], help="of optimisation")
    parser.add_argument("--only", default="", metavar="REGEX", help="the cases to run")
    parser.add_argument("--answers", type=Path, help="a table of more cases: case, verdict, names")
    parser.add_argument("--program", type=Path, default=Path(), help="the source of those cases")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="archive the wrong runs there")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="auxc2c-accuracy-") as scratch:
        folder = Path(scratch)
        auxc2c = Path(shutil.copy(options.auxc2c, folder))
        give_away(folder)
        print(f"{'case':36} {'right':7} share")
        hits = [run_trial(trial, options, auxc2c, folder) for trial in trials(options, folder)]
    passed = sum(20 * count >= 19 * options.runs for count in hits)
    print(f"{passed} of {len(hits)} cases were right in at least 19 runs of 20")
    return 0 if passed == len(hits) else 1


if __name__ == "__main__":
    sys.exit(main())
