"""Reads perf's own profiles, as a second opinion."""
import re
import struct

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


def with_short_attrs(recording):
    """A copy with attrs of 128 bytes, since perf 6.1 refuses longer ones."""
    data = bytearray(recording)
    size, start, total = struct.unpack_from("<3Q", data, 16)
    entries = b"".join(data[at:at + 4] + struct.pack("<I", 128) + data[at + 8:at + 128]
                       + data[at + size - 16:at + size]
                       for at in range(start, start + total, size))
    data[start:start + len(entries)] = entries
    struct.pack_into("<3Q", data, 16, 128 + 16, start, len(entries))
    return data
