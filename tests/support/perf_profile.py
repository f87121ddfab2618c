"""Reads perf's own profiles, as a second opinion."""
import re

from harness import SCRATCH_HOME, run


def perf(*words):
    """With a build-id cache that is not the user's."""
    return run("perf", "--buildid-dir", SCRATCH_HOME.name, *words).stdout


def perf_rows(path, *words):
    """The numbers of each row of perf report, by its last column."""
    rows = {}
    for line in perf("report", "-f", "-i", path, "--stdio", *words).splitlines():
        found = re.match(r"((?: +[\d.]+%?)+)  +(?:\[[.k]\] )?(\S.*?)(  .*)?$", line)
        if found:
            rows.setdefault(found[2], [float(word.rstrip("%")) for word in found[1].split()])
    return rows
