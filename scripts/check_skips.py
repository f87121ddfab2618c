#!/usr/bin/env python3
"""Lists what the last ctest run skipped, since ctest calls a file with one pass green."""
import argparse
import collections
import fnmatch
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ALLOWED = Path(__file__).resolve().parent.parent / "tests" / "allowed_skips.txt"


class Skip(NamedTuple):
    test: str
    reason: str


def skips_of(file: str, output: str) -> Iterator[Skip]:
    given = re.findall(r"^skipped: (.*?)(?: \[(.*)\])?$", output, re.MULTILINE)
    for reason, case in given:
        yield Skip(f"{file} {case}".strip(), reason)
    counted = re.findall(r"^\[  SKIPPED \] (\d+) test\(s\)", output, re.MULTILINE)
    if sum(map(int, counted)) > len(given):
        yield Skip(file, "no reason given; use skip_because")
    if not given and not re.search(r"\b[1-9]\d* test\(s\) (run|passed)", output):
        yield Skip(file, "it ran no test")


def read_skips(log: str) -> list[Skip]:
    parts = re.split(r"^\d+/\d+ Test: (\S+)$", log, flags=re.MULTILINE)
    if len(parts) == 1:
        return [Skip("ctest", "it ran no test")]
    return [skip for file, output in zip(parts[1::2], parts[2::2])
            for skip in skips_of(file, output)]


def read_allowed() -> list[Skip]:
    lines = (line.partition("#")[0].strip() for line in ALLOWED.read_text().splitlines())
    return [Skip(*re.split(r"\s*\|\s*", line, maxsplit=1)) for line in lines if line]


def is_allowed(skip: Skip, allowed: list[Skip]) -> bool:
    return any(fnmatch.fnmatchcase(skip.test, row.test) and
               fnmatch.fnmatchcase(skip.reason, row.reason) for row in allowed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder in which ctest ran")
    parser.add_argument("--strict", action="store_true",
                        help=f"fail on a skip that {ALLOWED.name} does not list")
    options = parser.parse_args()
    log = options.build / "Testing" / "Temporary" / "LastTest.log"
    if not log.is_file():
        parser.error(f"{log} is missing; run ctest first")
    text = log.read_text(errors="replace")
    for tests in re.findall(r"^again: (.*)$", text, re.MULTILINE):
        print(f"failed, and was run again: {tests}")
    skips = read_skips(text)
    for reason, count in collections.Counter(skip.reason for skip in skips).most_common():
        files = sorted({skip.test.split()[0] for skip in skips if skip.reason == reason})
        print(f"{count} skipped: {reason} ({', '.join(files)})")
    allowed = read_allowed()
    refused = [skip for skip in skips if options.strict and not is_allowed(skip, allowed)]
    for skip in refused:
        print(f"{ALLOWED.name} does not allow: {skip.test} | {skip.reason}", file=sys.stderr)
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
