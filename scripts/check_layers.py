#!/usr/bin/env python3
"""Fails if a folder of src/ includes one that it should not, or two files define one symbol."""
import collections
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
CHAIN = ["base", "perfdata", "symbols", "decoder", "synth", "naming", "c2c", "pipeline", "report",
         "tui"]
MAY_USE: dict[str, set[str]] = {name: set(CHAIN[:place]) for place, name in enumerate(CHAIN)}
MAY_USE["collect"] = {"base", "perfdata", "symbols", "decoder"}
MAY_USE["preload"] = {"symbols"}  # only for the format of the log that it writes
MAY_USE["cli"] = set(CHAIN) | {"collect"}


def wrong_includes() -> list[str]:
    faults = []
    for path in sorted(SOURCE.rglob("*.[ch]")):
        folder = path.relative_to(SOURCE).parts[0]
        if folder not in MAY_USE:
            faults.append(f"{path}: {folder}/ has no place in the order of layers")
            continue
        for used in re.findall(r'^#\s*include\s+"([^/"]+)/', path.read_text(), re.MULTILINE):
            if used not in MAY_USE[folder] | {folder, "auxc2c"}:
                faults.append(f"{path}: {folder}/ may not use {used}/")
    return faults


def repeated_symbols(libraries: list[str]) -> list[str]:
    """The linker takes the first definition in a static library, and says nothing of a second."""
    listing = subprocess.run(["nm", "-g", "--defined-only", *libraries], check=True, text=True,
                             capture_output=True).stdout
    counts = collections.Counter(re.findall(r"^\S+ [TDRB] (\w+)$", listing, re.MULTILINE))
    return [f"{name} is defined {count} times" for name, count in counts.items() if count > 1]


def main(libraries: list[str]) -> int:
    faults = wrong_includes() + (repeated_symbols(libraries) if libraries else [])
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
