"""Code that exists only while the program runs."""
import os
import platform
import re
import shutil
import unittest
from pathlib import Path

from harness import AUXC2C, PROGRAMS, SHARED, auxc2c, main, needs, needs_shared, report, run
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


@needs("java", "javac")
class Java(RecorderCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if int(re.search(r"javac (\d+)|$", run("javac", "-version").stdout)[1] or 0) < 17:
            raise unittest.SkipTest("a JVM writes perf maps only from Java 17 on")
        run("javac", "-d", cls.folder, PROGRAMS / "Neighbours.java")
        # Inlined, the methods would go by their caller's name.
        cls.options = ["-XX:-Inline", "-XX:-UseDynamicNumberOfCompilerThreads", "-cp", cls.folder]

    def java(self, milliseconds, *options):
        return ["java", *self.options, *options, "Neighbours", milliseconds]

    def spread_threads(self, process):
        """The scheduler can leave both threads on one CPU for longer than the test lasts."""
        pid = int(process.stdout.readline())
        for leftover in (f"/tmp/perf-{pid}.map", f"/tmp/.java_pid{pid}"):
            self.addCleanup(Path(leftover).unlink, missing_ok=True)

        def workers():
            return [int(comm.parent.name) for comm in Path(f"/proc/{pid}/task").glob("*/comm")
                    if comm.read_text().startswith("Thread-")]

        wait_until(lambda: len(workers()) == 2, "the Java threads")
        for tid, cpu in zip(workers(), os.sched_getaffinity(0)):
            os.sched_setaffinity(tid, {cpu})
        return pid

    def assert_found(self):
        result = report(self.data)
        self.assertTrue(false_sharers(result), auxc2c("report", "-i", self.data).stdout)
        accesses = false_sharers(result)[0]
        sent, received = ({a["offset"] for a in accesses if a["stores"] and name in str(a["function"])}
                          for name in ("Neighbours.send()", "Neighbours.receive()"))
        self.assertTrue({offset + 8 for offset in sent} & received, accesses)

    def test_launched_with_a_perf_map_of_its_own(self):
        recorder = self.start_recorder(
            "--", *self.java(1000, "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"))
        self.spread_threads(recorder)
        self.assertEqual(recorder.wait(60), 0)
        self.assert_found()

    def test_attached_to_one_that_listens(self):
        java = self.start(*self.java(100000, "-XX:+StartAttachListener"))
        self.spread_threads(java)
        self.record("-p", java.pid, "--duration", "1")
        self.assertIsNone(java.poll())
        self.assert_found()
        self.assertFalse(Path(f"/tmp/perf-{java.pid}.map").exists())

    def assert_undisturbed(self, process):
        """A JVM answers SIGQUIT by listening, or with a thread dump on its output."""
        self.assertIn("gave no method names",
                      self.record("-p", process.pid, "--duration", "0.3").stderr)
        self.assertIsNone(process.poll())
        for leftover in (f"/tmp/perf-{process.pid}.map", f"/tmp/.java_pid{process.pid}"):
            self.assertFalse(Path(leftover).exists(), leftover)
        process.terminate()
        self.assertEqual(process.stdout.read(), "")

    def test_one_that_does_not_listen_gets_no_signal(self):
        for options in ([], ["-XX:+DisableAttachMechanism", "-XX:+PerfDisableSharedMem"]):
            with self.subTest(options):
                java = self.start(*self.java(100000, *options))
                self.spread_threads(java)
                self.assert_undisturbed(java)

    @needs_shared
    def test_a_server_that_takes_sigquit_as_an_order_to_exit(self):
        sources = SHARED / "workloads" / "defaults"
        home = Path(shutil.which("javac")).resolve().parents[1]
        run("javac", "-d", self.folder, sources / "Srv.java")
        host = self.compile(sources / "host.c", f"-I{home}/include", f"-I{home}/include/linux",
                            f"-L{home}/lib/server", "-ljvm", f"-Wl,-rpath,{home}/lib/server",
                            name="host")
        server = self.start(host, cwd=self.folder)
        wait_until(lambda: any(comm.read_text().startswith("Thread-") for comm in
                               Path(f"/proc/{server.pid}/task").glob("*/comm")), "the server")
        self.assert_undisturbed(server)

    def test_launched_with_its_own_options_and_nothing_left(self):
        done = self.record("--", *self.java(10))
        self.assertNotIn("Picked up", done.stderr)
        self.assertFalse(Path(f"/tmp/perf-{int(done.stdout)}.map").exists())
        refused = self.record("--", *self.java(10, "-XX:+Mistyped"), status=1)
        self.assertIn("Unrecognized VM option", refused.stderr)


class AnyProgram(RecorderCase):
    def test_its_name_puts_nothing_in_its_environment(self):
        program = shutil.copy(shutil.which("env"), self.folder / "scalability_bench.jar")
        self.assertEqual(self.record("--", program).stdout, run(program).stdout)

    @needs("bash")
    def test_it_is_the_shells_last_command(self):
        done = run("bash", "-c", '"$0" record -o "$1" -- printenv _', AUXC2C, self.data)
        self.assertEqual(done.stdout, run("bash", "-c", "printenv _").stdout)

    def test_a_command_that_only_sets_the_end_gets_no_signal(self):
        target = self.start("sleep", "0.3")
        script = f"while grep -qs '^State:.[^Z]' /proc/{target.pid}/status; do sleep 0.05; done"
        done = self.record("-p", target.pid, "--", "sh", "-c", f"{script}; sleep 0.4; echo whole")
        self.assertEqual(done.stdout, "whole\n")


if __name__ == "__main__":
    main()
