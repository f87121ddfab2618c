#!/usr/bin/env python3
"""Fails if a layer includes one that it should not, or a symbol or struct is defined twice."""
import collections
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_LAYERS = {"bench", "examples", "include", "tests"}
CHAIN = ["base", "perfdata", "symbols", "decoder", "synth", "naming", "c2c", "pipeline", "patch",
         "experiment", "report", "tui"]
MAY_USE: dict[str, set[str]] = {name: set(CHAIN[:place]) for place, name in enumerate(CHAIN)}
MAY_USE["collect"] = {"base", "perfdata", "symbols", "decoder"}
MAY_USE["experiment"] |= {"collect"}
MAY_USE["cli"] = set(CHAIN) | {"collect"}
# It runs inside other programs, and shares only the format of the log that it writes.
PRELOAD = ("collect/preload/", "symbols/heap/heap_format.h")


def layer_files() -> list[str]:
    names = subprocess.check_output(["git", "ls-files", "*.[ch]"], cwd=ROOT, text=True).split()
    return [name for name in names if name.split("/")[0] not in NO_LAYERS]


def wrong_includes() -> list[str]:
    faults = []
    for name in layer_files():
        path, folder = ROOT / name, name.split("/")[0]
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


def repeated_tags() -> list[str]:
    """A tag with two meanings misleads readers, searches and the debugger."""
    homes = collections.defaultdict(list)
    for name in layer_files():
        text = (ROOT / name).read_text()
        for tag in re.findall(r"^[ \w]*\b(?:struct|union) (\w+) \{$", text, re.MULTILINE):
            homes[tag].append(name)
    return [f"the tag {tag} is defined in {' and '.join(names)}"
            for tag, names in homes.items() if len(names) > 1]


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
    faults = wrong_includes() + repeated_tags() + (repeated_symbols(libraries) if libraries else [])
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
