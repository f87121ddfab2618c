"""Intel PT recordings of single-stepped programs, and what a decoder should find in them."""
import collections
import gc
import platform
import struct
import unittest
from pathlib import Path

from harness import Case, auxc2c, is_built_with, run
from traced_addresses import step_into_pt

TIMED = "branch tsc mtc "

gc.disable()  # the tests build millions of small lists, and no cycles


def why_no_pt():
    if platform.machine() != "x86_64":
        return "programs can be stepped only on x86-64"
    if not is_built_with("libipt"):
        return "built without libipt"
    return None


def words(text):
    return [line.split() for line in text.splitlines() if line.strip()]


def script(path, itrace, fields, *more):
    return words(auxc2c("script", "-i", path, f"--itrace={itrace}", "-F", fields, *more).stdout)


def perf_script(path, itrace, fields, *more):
    return words(run("perf", "script", "-f", "-i", path, f"--itrace={itrace}", "-F", fields,
                     *more).stdout)


def truth(path, kind):
    lines = Path(f"{path}.truth").read_text().splitlines()
    return [line[2:].split() for line in lines if line[0] == kind]


def by_thread(rows):
    threads = collections.defaultdict(list)
    for tid, *rest in rows:
        threads[tid].append([word for word in rest if word != "=>"])
    return dict(threads)


class PtCase(Case):
    @classmethod
    def setUpClass(cls):
        if why_no_pt():
            raise unittest.SkipTest(why_no_pt())
        super().setUpClass()

    @classmethod
    def record(cls, source, scenarios, *arguments):
        """Steps the program once and writes a recording for each scenario; returns their paths."""
        program = cls.compile(source, "-O2", "-Wl,-z,now", "-fno-toplevel-reorder",
                              name=Path(source).stem)
        paths = {name: cls.folder / f"{name}.data" for name in scenarios}
        step_into_pt({paths[name]: text for name, text in scenarios.items()}, [program, *arguments])
        return paths

    def assert_same(self, ours, theirs):
        """Like assertEqual, which takes minutes to explain a difference between long lists."""
        self.assertTrue(theirs, "nothing to compare with")
        if ours == theirs:
            return
        for index, (a, b) in enumerate(zip(ours, theirs)):
            self.assertEqual(a, b, f"at item {index}")
        self.assertEqual(len(ours), len(theirs))

    def assert_same_by_thread(self, ours, theirs):
        ours, theirs = by_thread(ours), by_thread(theirs)
        self.assertEqual(ours.keys(), theirs.keys())
        for tid in theirs:
            self.assert_same(ours[tid], theirs[tid])


BARE_BASE = 0x401000
PSB = b"\x02\x82" * 8 + b"\x02\x23"
MODE_64, MODE_32, TIP_PGD, OVERFLOW = b"\x99\x01", b"\x99\x02", b"\x01", b"\x02\xf3"


def with_ip(opcode, offset):
    return bytes([0x60 | opcode]) + struct.pack("<Q", BARE_BASE + offset)[:6]


def start(offset):
    return PSB + MODE_64 + with_ip(0x11, offset)


def tip(offset):
    return with_ip(0x0d, offset)


def fup(offset):
    return with_ip(0x1d, offset)


class BareTraceCase(PtCase):
    """Decodes bare packets against the code of pt_bare.s, which is mapped at BASE."""

    BASE = BARE_BASE

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.compile("pt_bare.s", "-nostdlib", "-static", "-no-pie",
                                  "-Wl,-z,separate-code")

    def write(self, trace):
        def record(kind, body, misc=0):
            body += bytes(-len(body) % 8)
            return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

        trace += bytes(-len(trace) % 8)
        attr = struct.pack("<IIQQQ", 8, 64, 0, 1, 3).ljust(64, b"\0")
        path = self.folder / "bare.data"
        path.write_bytes(
            b"PERFILE2" + struct.pack("<Q", 16) + record(64, attr + struct.pack("<Q", 1))
            + record(70, struct.pack("<11Q", 1, 8, 0, 0, 0, 0, 1 << 10, 1 << 11, 0, 0, 0))
            + record(3, struct.pack("<II", 7, 7) + b"bare\0")
            + record(1, struct.pack("<IIQQQ", 7, 7, self.BASE, 4096, 4096)
                     + bytes(self.program) + b"\0", 2)
            + record(71, struct.pack("<QQQIIiI", len(trace), 0, 0, 0, 7, -1, 0)) + trace)
        return path

    def instructions(self, trace):
        """The offset of each instruction, and the last word of each error."""
        return [row[-1] if "error" in row else int(row[0], 16) - self.BASE
                for row in script(self.write(trace), "i1ie", "ip")]
