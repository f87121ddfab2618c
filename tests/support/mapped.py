"""Recordings that hold nothing but mappings, and binutils' view of the files they map."""
import os
import re
import struct
from pathlib import Path

import harness
from harness import run, tool

PID = 100
BASE = 0x555500000000
KERNEL = 0xFFFFFFFF


def build_id(path: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)
    return found[1] if found else ""


def symbols(path: Path) -> dict[str, tuple[int, int]]:
    rows = re.findall(r"^ *\d+: (\w+) +(\w+) .* (\S+)$", run("readelf", "-sW", path).stdout, re.M)
    return {name: (int(value, 16), int(size, 0)) for value, size, name in rows}


def record(kind: int, misc: int, pid: int, time: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8) + struct.pack("<IIQ", pid, pid, time)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mapping(path: object, start: int, length: int, offset: int = 0, *, code: bool = True,
            identity: str = "", pid: int = PID) -> bytes:
    misc = (1 if pid == KERNEL else 2) | (1 << 14 if identity else 0) | (0 if code else 1 << 13)
    body = struct.pack("<IIQQQB3x20sII", pid, pid, start, length, offset, len(identity) // 2,
                       bytes.fromhex(identity), 5 if code else 3, 2)
    return record(10, misc, pid, 0, body + f"{path}\0".encode())


def segments(path: Path, name: object = None, *, data: bool = True, base: int = BASE) -> bytes:
    """The file as the kernel would map it, under the path `name`."""
    records, identity = b"", build_id(path)[:40]
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ (...)", run("readelf", "-lW", path).stdout)
    for offset, address, size, flags in loads:
        start, end = int(address, 16) & ~4095, int(address, 16) + int(size, 16) + 4095 & ~4095
        if data or "E" in flags:
            records += mapping(name or path, base + start, end - start, int(offset, 16) & ~4095,
                               code="E" in flags, identity=identity)
    return records


def write(path: Path, records: bytes) -> Path:
    attr = struct.pack("<IIQQQQQ", 1, 64, 0, 1, 7, 0, 1 << 18).ljust(64, b"\0")
    path.write_bytes(b"PERFILE2" + struct.pack("<QIHH", 16, 64, 0, 80) + attr + bytes(8) + records)
    return path


class Case(harness.Case):
    """Each test has an empty folder, `self.here`, which is also its HOME."""

    def setUp(self) -> None:
        self.here = self.folder / self.id().rpartition(".")[2]
        self.here.mkdir()
        self.environment = os.environ | {"HOME": str(self.here), "DEBUGINFOD_URLS": ""}
        self.warnings = ""

    def ask(self, data: Path, questions: list[tuple], *options: object) -> list[str]:
        """Each question is (what, address) or (what, address, time)."""
        text = "".join(f"{what} {PID} {time[0] if time else 1000} {address}\n"
                       for what, address, *time in questions)
        done = tool("ask_machine", data, *options, input=text, env=self.environment)
        self.warnings = done.stderr
        return done.stdout.splitlines()
