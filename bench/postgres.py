#!/usr/bin/env python3
"""What attaching costs PostgreSQL under `pgbench -S` with 50 backends.

One pgbench runs throughout and logs each transaction's end. Stretches with a recorder attached,
its start and finish included, are compared with the stretches before and after them.
"""
import argparse
import bisect
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

from measure import AUXC2C, Command, run

BACKENDS = 50
Stretch = tuple[float, float]


def find_programs() -> Path:
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    found = str(packaged[-1]) if packaged else shutil.which("pgbench")
    if not found:
        sys.exit("PostgreSQL is not installed")
    return Path(found).resolve().parent


def as_owner(command: Command) -> Command:
    """The server refuses to run as root."""
    drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return [*drop, *command] if os.getuid() == 0 else command


@contextlib.contextmanager
def server(programs: Path, folder: Path) -> Iterator[int]:
    """A new cluster that listens only on a socket in `folder`. Gives the postmaster's pid."""
    if os.getuid() == 0:
        os.chown(folder, 65534, 65534)
    cluster = folder / "cluster"
    run(as_owner([programs / "initdb", "--no-sync", "-A", "trust", "-U", "bench", cluster]))
    control = as_owner([programs / "pg_ctl", "-D", cluster, "-l", folder / "log"])
    run([*control, "-o", f"-c listen_addresses= -k {folder} -c fsync=off", "start"])
    try:
        yield int((cluster / "postmaster.pid").read_text().split()[0])
    finally:
        run([*control, "-m", "immediate", "stop"])


def alternate(record: Command, seconds: float, rounds: int) -> list[Stretch]:
    """Plain stretches, with a recorded one between each two."""
    stretches = []
    for turn in range(2 * rounds + 1):
        start = time.time()
        if turn % 2:
            run(record)
        else:
            time.sleep(seconds)
        stretches.append((start, time.time()))
    return stretches


def rates(folder: Path, stretches: list[Stretch]) -> list[float]:
    """Transactions a second in each stretch."""
    # A log that was cut short ends in part of a line.
    rows = (line.split() for log in folder.glob("ends.*")
            for line in log.read_text().splitlines()[:-1])
    ends = sorted(int(row[4]) + int(row[5]) / 1e6 for row in rows)
    if not ends or ends[-1] < stretches[-1][1]:
        sys.exit("pgbench ended before the measurement did")
    return [(bisect.bisect(ends, end) - bisect.bisect(ends, start)) / (end - start)
            for start, end in stretches]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="length of a stretch")
    parser.add_argument("--rounds", type=int, default=21, help="recorded stretches")
    options = parser.parse_args()
    programs = find_programs()
    with tempfile.TemporaryDirectory() as name, server(programs, Path(name)) as postmaster:
        folder = Path(name)
        os.environ.update(PGHOST=name, PGPORT="5432", PGUSER="bench", PGDATABASE="postgres")
        run([programs / "pgbench", "-i", "-s", 2])
        length = int(options.rounds * (2 * options.seconds + 0.5) + options.seconds + 3)
        load = [programs / "pgbench", "-S", "-n", "-c", BACKENDS, "-j", 2, "-T", length,
                "-l", f"--log-prefix={folder}/ends"]
        record = [AUXC2C, "record", "-p", postmaster, "--duration", options.seconds,
                  "-o", folder / "perf.data"]
        with subprocess.Popen([str(word) for word in load], stdout=subprocess.DEVNULL):
            time.sleep(1.5)
            stretches = alternate(record, options.seconds, options.rounds)
        measured = rates(folder, stretches)
    plain, recorded = measured[::2], measured[1::2]
    costs = sorted(1 - 2 * rate / (before + after)
                   for rate, before, after in zip(recorded, plain, plain[1:]))
    print(f"{BACKENDS} backends: {statistics.median(plain):.0f} transactions a second alone, "
          f"{statistics.median(recorded):.0f} while recorded")
    print(f"cost {statistics.median(costs):.1%}; "
          f"the {len(costs)} rounds range from {costs[0]:.1%} to {costs[-1]:.1%}")


if __name__ == "__main__":
    main()
