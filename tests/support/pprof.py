"""Reads a profile with Go's own pprof."""
import collections
import re

import harness


def stacks(*paths, index="contention", unit="ns"):
    """Each sample as (verdict, value, frames), with the innermost frame first."""
    text = harness.run("go", "tool", "pprof", "-traces", f"-unit={unit}", f"-sample_index={index}",
                       *paths).stdout
    found = []
    for block in re.split(r"-+\+-+\n", text)[1:-1]:
        label, first, *rest = block.splitlines()
        value, leaf = re.fullmatch(r"\s*(\d+)\S*\s+(.*)", first).groups()
        found.append((label.split()[-1], int(value), [leaf, *map(str.strip, rest)]))
    return found


def totals(*paths, **how):
    """The sum for each verdict and innermost frame."""
    sums = collections.Counter()
    for verdict, value, frames in stacks(*paths, **how):
        sums[verdict, frames[0]] += value
    return +sums
