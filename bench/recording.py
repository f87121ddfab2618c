#!/usr/bin/env python3
"""What the timer's recordings take with default options: bytes, time, and the recorder's CPU."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import postgres
from measure import AUXC2C, BUILD, ROOT, Command, once, run

sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "tests" / "support"))
import machines  # noqa: E402

SECONDS = 5
LARGE_CPUS = 256
THREADS = 2000
SYSTEMD_OPEN_FILES = 524_288
TEMPLATES = """#include <map>
#include <regex>
int main(int, char **words) { return std::regex_match(words[1], std::regex(words[2])); }
"""


def record(data: Path, program: Command) -> Command:
    return [AUXC2C, "record", "--source", "timer", "-o", data, "--", *program]


def compressor(folder: Path) -> Command:
    """Two busy threads that share nothing, for just over five seconds."""
    text = b"".join(path.read_bytes() for path in sorted(ROOT.glob("[c-s]*/**/*.[ch]")))
    block = text[:1 << 20].ljust(1 << 20)
    command: Command = ["xz", "-T2", "--block-size=512KiB", "-c", folder / "text"]
    (folder / "text").write_bytes(block * 6)
    (folder / "text").write_bytes(block * int(6 * SECONDS / once(command).seconds + 1))
    return command


def compiler(folder: Path) -> Command:
    (folder / "templates.cpp").write_text(TEMPLATES)
    return ["sh", "-c", 'for level in 0 1 2; do g++ -O$level -c "$0" -o /dev/null; done',
            folder / "templates.cpp"]


def print_size(name: str, data: Path) -> None:
    ticks = json.loads(run([AUXC2C, "info", "--json", "-i", data]))["records"]["SAMPLE"]
    lines = run(["perf", "script", "-F", "ip", "-i", data]).count("\n")
    print(f"{name}: {data.stat().st_size / ticks:.0f} bytes a tick, the whole file counted; "
          f"{ticks} ticks, of which perf reads {lines}")


def record_server(data: Path, seconds: int) -> None:
    programs = postgres.find_programs()
    with tempfile.TemporaryDirectory() as name, postgres.server(programs, Path(name)) as server:
        os.environ.update(PGHOST=name, PGPORT="5432", PGUSER="bench", PGDATABASE="postgres")
        run([programs / "pgbench", "-i", "-s", 2])
        load = [programs / "pgbench", "-S", "-n", "-c", postgres.BACKENDS, "-j", 2,
                "-T", seconds + 2]
        with subprocess.Popen([str(word) for word in load], stdout=subprocess.DEVNULL):
            run([AUXC2C, "record", "--source", "timer", "-p", server, "--delay", 1, "--duration",
                 seconds, "-o", data])


def sizes(folder: Path, options: argparse.Namespace) -> None:
    data = folder / "perf.data"
    for name, program in ("xz -T2", compressor(folder)), ("g++", compiler(folder)):
        once(record(data, program))
        print_size(name, data)
    record_server(data, options.server_seconds)
    print_size(f"PostgreSQL for {options.server_seconds} s", data)


def slowdown(folder: Path, options: argparse.Namespace) -> None:
    """Each recorded run is held against the plain runs before and after it."""
    program = compressor(folder)
    plain, ratios = [once(program).seconds], []
    for _ in range(options.rounds):
        recorded = once(record(folder / "perf.data", program)).seconds
        plain.append(once(program).seconds)
        ratios.append(recorded / statistics.mean(plain[-2:]) - 1)
    print(f"xz -T2 for {statistics.median(plain):.1f} s, the recorder's start and finish included: "
          f"{statistics.median(ratios):.1%} slower; {options.rounds} rounds from {min(ratios):.1%} "
          f"to {max(ratios):.1%}")


def simulate(root: Path, name: str, machine: machines.Machine, seconds: int, *words: str) -> None:
    machine.write(root)
    settings = [word for word in words if "=" in word]
    kernel = json.loads(run([BUILD / "tests" / "simulate", root, *machine.settings(), *settings,
                             f"crowd={1000 * seconds}", "record", "--buildid-dir", root / "cache",
                             "-o", root / "perf.data", *words[len(settings):]]))
    ticks, busy = kernel["samples"], kernel["recorder_ns"] / 1e9
    print(f"{LARGE_CPUS} simulated CPUs for {seconds} s, {name}: {ticks} ticks, {kernel['lost']} "
          f"lost; the recorder took {busy / seconds:.0%} of a core, "
          f"or {ticks / busy:,.0f} ticks a second")


def large(folder: Path, _options: argparse.Namespace) -> None:
    """The recorder's work is real, and takes the simulated machine's time at half a core."""
    machine = machines.skylake.but(files={}, virtual=True, kernel=612, cpus=LARGE_CPUS)
    simulate(folder / "launch", "launched", machine, 10, "--", "cat")
    source, sleepers = ROOT / "tests" / "programs" / "sleepers.c", folder / "sleepers"
    run(["cc", "-O2", "-pthread", source, "-o", sleepers])
    with subprocess.Popen([sleepers, str(THREADS)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        for user, capable, limit in ("root", 1, 1024), ("a user", 0, SYSTEMD_OPEN_FILES):
            (folder / user / "proc").mkdir(parents=True)
            (folder / user / "proc" / str(process.pid)).symlink_to(f"/proc/{process.pid}")
            simulate(folder / user, f"{THREADS} threads attached by {user} with {limit} open files",
                     machine.but(capable=capable), 3, f"open_limit={limit}", f"pid={process.pid}",
                     "-p", str(process.pid))


def main() -> None:
    parts = {"sizes": sizes, "slowdown": slowdown, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=21, help="recorded runs for the slowdown")
    parser.add_argument("--server-seconds", type=int, default=30)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
