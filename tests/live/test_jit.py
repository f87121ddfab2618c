"""Code that exists only while the program runs."""
import os
import platform
import re
import unittest
from pathlib import Path

from harness import PROGRAMS, auxc2c, main, needs, report, run
from live import RecorderCase, wait_until


def false_sharers(result):
    return [line["accesses"] for line in result["lines"] if line["verdict"] == "false-sharing"]


@unittest.skipUnless(platform.machine() == "x86_64", "the test's JIT writes x86-64 code")
class TinyJit(RecorderCase):
    def functions_by_field(self, names):
        pid = int(self.record("--", self.compile("tiny_jit.c", "-O1"), names, cwd=self.folder).stdout)
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        (self.folder / f"jit-{pid}.dump").unlink(missing_ok=True)
        return {(access["field"], access["function"])
                for accesses in false_sharers(report(self.data)) for access in accesses}

    def test_perf_map_and_replaced_code(self):
        self.assertEqual(self.functions_by_field("map"),
                         {(f"counters.{pair}.{side}", "generated bump")
                          for pair in ("early", "late") for side in ("left", "right")})

    def test_jitdump_names_change_with_time(self):
        self.assertEqual(self.functions_by_field("dump"),
                         {(f"counters.{pair}.{side}", f"bump_{pair}")
                          for pair in ("early", "late") for side in ("left", "right")})


@needs("java", "javac", "jcmd")
class Java(RecorderCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if int(re.search(r"javac (\d+)|$", run("javac", "-version").stdout)[1] or 0) < 17:
            raise unittest.SkipTest("a JVM writes perf maps only from Java 17 on")
        run("javac", "-d", cls.folder, PROGRAMS / "Neighbours.java")
        # Inlined, the methods would go by their caller's name.
        cls.java = ["java", "-XX:-Inline", "-XX:-UseDynamicNumberOfCompilerThreads",
                    "-cp", cls.folder, "Neighbours"]

    def spread_threads(self, process):
        """The scheduler can leave both threads on one CPU for longer than the test lasts."""
        pid = int(process.stdout.readline())
        self.addCleanup(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)

        def workers():
            return [int(comm.parent.name) for comm in Path(f"/proc/{pid}/task").glob("*/comm")
                    if comm.read_text().startswith("Thread-")]

        wait_until(lambda: len(workers()) == 2, "the Java threads")
        for tid, cpu in zip(workers(), os.sched_getaffinity(0)):
            os.sched_setaffinity(tid, {cpu})

    def assert_found(self):
        result = report(self.data)
        self.assertTrue(false_sharers(result), auxc2c("report", "-i", self.data).stdout)
        accesses = false_sharers(result)[0]
        sent, received = ({a["offset"] for a in accesses if a["stores"] and name in str(a["function"])}
                          for name in ("Neighbours.send()", "Neighbours.receive()"))
        self.assertTrue({offset + 8 for offset in sent} & received, accesses)

    def test_launched(self):
        recorder = self.start_recorder("--", *self.java, 1000)
        self.spread_threads(recorder)
        self.assertEqual(recorder.wait(60), 0)
        self.assert_found()

    def test_attached(self):
        java = self.start(*self.java, 100000)
        self.spread_threads(java)
        self.record("-p", java.pid, "--duration", "1")
        self.assertIsNone(java.poll())
        self.assert_found()


if __name__ == "__main__":
    main()
