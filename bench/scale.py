#!/usr/bin/env python3
"""Time and memory of `report` at a usual size and at ten times it. Arguments choose the cases."""
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterable, Iterator

from measure import AUXC2C, BUILD, run, side_by_side

HEAP = 0x7F0000000000
START = ["process", "thread tid=1001"]
TYPES_IN_A_UNIT = 400


def fight(address: int, ip: int = 0x401000, pid: int = 1000, time: int = 10**9) -> Iterator[str]:
    for side in 0, 1:
        who = (f"pid={pid} tid={pid + side} cpu={side} ip={ip + 8 * side} "
               f"addr={address + 8 * side} time={time} count=2")
        yield f"load {who} from=hitm\nstore {who}"


def lines(_: Path, count: int) -> Iterator[str]:
    """One array."""
    yield from [*START, f"map start={HEAP} length={64 * count}"]
    for i in range(count):
        yield from fight(HEAP + 64 * i)


def findings(_: Path, count: int) -> Iterator[str]:
    """Each line has a file and instructions of its own."""
    yield from START
    for i in range(count):
        yield f"map start={HEAP + 0x2000 * i} path=/data/part{i} inode={i + 1}"
        yield from fight(HEAP + 0x2000 * i, 0x400000 + 16 * i)


def mappings(_: Path, count: int) -> Iterator[str]:
    """They come and go, half of them at one address; one in ten is fought over."""
    yield from START
    for i in range(count):
        start, time = HEAP + 0x2000 * i * (i % 4 < 2), 10**9 + 10**6 * i
        yield f"map start={start} path=/data/part{i % 97} inode={i % 97 + 1} time={time - 1}"
        yield from fight(start, time=time) if i % 10 == 0 else [f"load addr={start} time={time}"]


def processes(_: Path, count: int) -> Iterator[str]:
    """Forked from a parent with a thousand mappings, all writing to one shared line."""
    yield from [*START, f"map start={HEAP} shared=1 path=/dev/shm/board inode=1"]
    yield from (f"map start={0x10000000 + 0x2000 * i} path=/lib/{i}.so" for i in range(1000))
    for i in range(count):
        pid, time = 2000 + 2 * i, 10**9 + 10**4 * i
        yield f"process pid={pid} parent=1000 time={time - 1}"
        yield f"thread pid={pid} time={time - 1}"
        yield from fight(HEAP, pid=pid, time=time)


def threads(_: Path, count: int) -> Iterator[str]:
    """On 4,096 CPUs, all writing to one line."""
    yield from ["machine cpus=4096 nodes=64", "process", f"map start={HEAP}"]
    for i in range(count):
        who = f"tid={2000 + i} cpu={i % 4096} addr={HEAP + i % 8 * 8} time={10**9 + 100 * i}"
        yield f"thread tid={2000 + i}\nload {who} from=hitm\nstore {who}"


def moving(_: Path, count: int) -> Iterator[str]:
    """2,000 threads on one line, each sample on another of 256 CPUs."""
    yield from ["machine cpus=256 nodes=8", "process", f"map start={HEAP}"]
    yield from (f"thread tid={2000 + i}" for i in range(2000))
    chance = random.Random(1)
    for i in range(count // 2):
        thread = chance.randrange(2000)
        who = f"tid={2000 + thread} addr={HEAP + thread % 8 * 8} time={10**9 + 1000 * i}"
        yield f"load {who} cpu={chance.randrange(256)} from=hitm"
        yield f"store {who} cpu={chance.randrange(256)}"


def dwarf(folder: Path, megabytes: int) -> Iterator[str]:
    """One unit, linked in many times over, with the contended variable in a last one."""
    members = "".join(f"long m{i};" for i in range(60))
    (folder / "unit.c").write_text("".join(
        f"struct s{i} {{{members}}}; __attribute__((used)) static struct s{i} *v{i};\n"
        f"__attribute__((used)) static long f{i}(void) {{ return v{i}->m7; }}\n"
        for i in range(TYPES_IN_A_UNIT)))
    (folder / "main.c").write_text("struct { long rx, tx; } tally __attribute__((aligned(64)));\n"
                                   "int main(void) { return tally.rx++; }\n")
    unit, program = folder / "unit.o", folder / f"program{megabytes}"
    run(["cc", "-g", "-c", folder / "unit.c", "-o", unit])
    run(["objcopy", "-O", "binary", "-j", ".debug_info", "--set-section-flags", ".debug_info=alloc",
         unit, folder / "info"])
    copies = megabytes * 10**6 // (folder / "info").stat().st_size
    run(["cc", "-g", "-no-pie", *[unit] * copies, folder / "main.c", "-o", program])
    at = {row.split()[2]: int(row.split()[0], 16)
          for row in run(["nm", "-g", "--defined-only", program]).splitlines()}
    yield from [*START, f"elf path={program}"]
    for i in range(50):
        yield from fight(at["tally"], at["main"], time=10**9 + 10**6 * i)


CASES: dict[str, tuple[Callable[[Path, int], Iterable[str]], int, str]] = {
    "lines": (lines, 10000, "contended lines in one finding"),
    "findings": (findings, 10000, "findings"),
    "mappings": (mappings, 50000, "mappings"),
    "processes": (processes, 5000, "processes"),
    "threads": (threads, 10000, "threads on one line"),
    "moving": (moving, 300000, "samples of 2,000 threads that move over 256 CPUs, on one line"),
    "dwarf": (dwarf, 40, "MB of DWARF"),
}


def plant(path: Path, scenario: Iterable[str]) -> Path:
    subprocess.run([BUILD / "tests" / "plant", "pebs", path], input="\n".join(scenario) + "\n",
                   text=True, check=True)
    return path


def main() -> None:
    print("| Recording | Time | Memory | Ten times as many: time | Memory |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        scenario, usual, what = CASES[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            paths = [plant(folder / f"{size}.data", scenario(folder, size))
                     for size in (usual, 10 * usual)]
            costs = side_by_side([[AUXC2C, "report", "--stdio", "-i", path] for path in paths], 3)
        cells = " | ".join(f"{cost.seconds:.2f} s | {cost.megabytes:.0f} MB" for cost in costs)
        print(f"| {usual:,} {what} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
