#!/usr/bin/env python3
"""Fails if a layer includes one that it should not, or two files define one symbol."""
import collections
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_LAYERS = {"bench", "examples", "include", "tests"}
CHAIN = ["base", "perfdata", "symbols", "decoder", "synth", "naming", "c2c", "pipeline", "report",
         "tui"]
MAY_USE: dict[str, set[str]] = {name: set(CHAIN[:place]) for place, name in enumerate(CHAIN)}
MAY_USE["collect"] = {"base", "perfdata", "symbols", "decoder"}
MAY_USE["cli"] = set(CHAIN) | {"collect"}
# It runs inside other programs, and shares only the format of the log that it writes.
PRELOAD = ("collect/preload/", "symbols/heap/heap_format.h")


def wrong_includes() -> list[str]:
    faults = []
    for name in subprocess.check_output(["git", "ls-files", "*.[ch]"], cwd=ROOT, text=True).split():
        path, folder = ROOT / name, name.split("/")[0]
        if folder in NO_LAYERS:
            continue
        if folder not in MAY_USE:
            faults.append(f"{path}: {folder}/ has no place in the order of layers")
            continue
        allowed = tuple(f"{layer}/" for layer in MAY_USE[folder] | {folder, "auxc2c"})
        if name.startswith(PRELOAD[0]):
            allowed = PRELOAD
        for used in re.findall(r'^#\s*include\s+"([^"]+/[^"]+)"', path.read_text(), re.MULTILINE):
            if not used.startswith(allowed):
                faults.append(f"{path}: may not use {used}")
    return faults


def repeated_symbols(libraries: list[str]) -> list[str]:
    """The linker takes the first definition in a static library, and says nothing of a second."""
    listing = subprocess.run(["nm", "-g", "--defined-only", *libraries], check=True, text=True,
                             capture_output=True).stdout
    counts = collections.Counter(re.findall(r"^\S+ [TDRB] (\w+)$", listing, re.MULTILINE))
    return [f"{name} is defined {count} times" for name, count in counts.items() if count > 1]


def main(libraries: list[str]) -> int:
    if libraries == ["--list"]:
        print(*MAY_USE, sep="\n")
        return 0
    faults = wrong_includes() + (repeated_symbols(libraries) if libraries else [])
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
