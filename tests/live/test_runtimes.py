"""The names of Java and Python, read from their memory."""
import collections
import os
import platform
import re
import shutil
import unittest
from pathlib import Path

from harness import PROGRAMS, SHARED, auxc2c, main, needs, needs_shared, report, run, tool
from live import RecorderCase, wait_until

# Where scripts/setup_runtimes puts them.
CACHE = Path(os.environ.get("AUXC2C_TEST_CACHE", Path.home() / ".cache/auxc2c-tests"))
CURRENT_JAVA, PYTHON = CACHE / "runtimes/bin/java", CACHE / "runtimes/bin/python3"
SOURCE = (PROGRAMS / "Sharers.java").read_text()
UNCOMPRESSED = ["-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers", "-Xshare:off"]
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_to_trace = unittest.skipIf(os.geteuid() and YAMA.exists() and int(YAMA.read_text()),
                                 "reading another's memory needs root")


def accesses(result, finding):
    return [access for line in result["lines"] if line["address"] in finding["lines"]
            for access in line["accesses"]]


def written(result, finding):
    """By the program, and not by the collector."""
    return {access["field"] for access in accesses(result, finding)
            if access["stores"] and str(access["function"]).startswith("Sharers.")}


def by_name(result):
    return {finding["name"]: finding for finding in reversed(result["findings"])}


def line_of(text):
    return SOURCE[:SOURCE.index(text)].count("\n") + 1


@needs("java", "javac")
class Java(RecorderCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.classes = cls.javac(SOURCE, "plain")

    @classmethod
    def javac(cls, source, name):
        folder = cls.folder / name
        folder.mkdir()
        (folder / "Sharers.java").write_text(source)
        done = run("javac", "-J-XX:TieredStopAtLevel=1", "--release", "17", "Sharers.java",
                   cwd=folder, status=None)
        if "version 17 not supported" in done.stderr:
            raise unittest.SkipTest("javac is older than 17")
        if done.returncode:
            raise AssertionError(done.stderr)
        return folder

    def command(self, cases, *options, java="java", millis=70, classes=None):
        return [java, *options, "-Dwait", f"-Dmillis={millis}", "-cp", classes or self.classes,
                "Sharers", *(f"java-{case}" for case in cases.split())]

    def release(self, process):
        """The scheduler can leave both threads on one CPU for longer than the test lasts."""
        pid = int(process.stdout.readline())

        def workers():
            return [int(comm.parent.name) for comm in Path(f"/proc/{pid}/task").glob("*/comm")
                    if comm.read_text() == "worker\n"]

        wait_until(lambda: len(workers()) == 2, "the Java threads")
        for tid, cpu in zip(workers(), os.sched_getaffinity(0)):
            os.sched_setaffinity(tid, {cpu})
        process.stdin.write("\n")
        process.stdin.flush()

    def launch(self, *arguments, **options):
        recorder = self.start_recorder("--", *self.command(*arguments, **options))
        self.release(recorder)
        self.assertEqual(recorder.wait(60), 0)
        self.assertNotRegex(recorder.stderr.read(), "Picked up|The JVM with")
        return report(self.data)

    def assert_stats(self, result):
        finding = by_name(result)["Sharers.Stats"]
        self.assertEqual(finding["verdict"], "false-sharing")
        self.assertEqual(written(result, finding), {"Sharers.Stats.sent", "Sharers.Stats.received"})
        places = collections.Counter()
        for access in accesses(result, finding):
            places[access["field"], access["function"], access["source"]] += access["stores"]
        for field, method in (("sent", "send"), ("received", "receive")):
            self.assertTrue(places[f"Sharers.Stats.{field}", f"Sharers.{method}",
                                   f"Sharers.java:{line_of(f'first.{field}++')}"], places)

    def check_heaps(self, java, *more):
        for options in (["-XX:+UseG1GC"], ["-XX:+UseG1GC", *UNCOMPRESSED], ["-XX:+UseParallelGC"],
                        ["-XX:+UseParallelGC", "-XX:-UseCompressedOops"], *more):
            with self.subTest(options):
                result = self.launch("fields array", *options, java=java)
                self.assert_stats(result)
                # Where the array lies decides which of its elements share a line.
                slots = written(result, by_name(result)["Sharers.slots"])
                self.assertLessEqual(slots, {f"Sharers.slots[{i}]" for i in range(4)})
                self.assertGreater(len(slots), 1)

    def test_each_heap_of_the_systems_jdk(self):
        self.check_heaps("java")

    @unittest.skipUnless(CURRENT_JAVA.exists(), "no current JDK")
    def test_each_heap_of_a_current_jdk(self):
        self.check_heaps(CURRENT_JAVA, ["-XX:+UseCompactObjectHeaders"])

    def test_zgc(self):
        self.assert_stats(self.launch("fields", "-XX:+UseZGC", "-Xmx64m", millis=100))

    def test_the_counters_of_code_that_is_not_yet_optimised(self):
        found = by_name(self.launch("ring padded", "-XX:TieredStopAtLevel=3", millis=70))
        self.assertIn("--delay", found["the JIT compiler's counters"]["advice"])

    def test_the_advice_compiles_and_ends_the_sharing(self):
        cases = "fields ring inherited statics array atomics cards counter"
        result = self.launch(cases, "-XX:+UseParallelGC")
        found = by_name(result)
        self.assertEqual(written(result, found["Sharers.Ring"]),
                         {"Sharers.Ring.head", "Sharers.Ring.tail"})
        self.assertIn("Sharers.Totals.middle", written(result, found["Sharers.Totals"]))
        self.assertIn("Sharers.Job.state", written(result, found["Sharers.Job"]))
        self.assertEqual(found["Sharers.ids"]["verdict"], "true-sharing")
        self.assertIn("LongAdder", found["Sharers.ids"]["advice"])
        self.assertIn("no patch is made for Java", auxc2c("fix", "-i", self.data).stderr)

        source = SOURCE
        for name in ("Stats", "Ring", "Job", "Totals"):
            code = found[f"Sharers.{name}"]["advice_details"]["code"]
            for owner, lines in re.findall(r"// in Sharers\.(\w+)\n([^/]*)", code):
                for declaration in re.findall(r".*volatile.*", lines.replace("java.lang.", "")):
                    self.assertEqual(source.count(declaration), 1)
                    source = source.replace(declaration, "")
                source = re.sub(rf"class {owner}\b.*{{\n", lambda head: head[0] + lines, source)
        place = re.search(r"keep element i at (.*)\.", found["Sharers.slots"]["advice"])[1]
        source = source.replace("return slot;", f"int i = slot; return {place};")
        source = source.replace("lanes[i] = new AtomicLong", "lanes[i] = new PaddedAtomicLong")
        source += found["AtomicLong"]["advice_details"]["code"]
        option = re.search(r"-XX:\S+\w", found["the collector's card table"]["advice"])[0]

        fixed = self.javac(source, "fixed")
        after = self.launch(cases, "-XX:+UseParallelGC", option, classes=fixed)
        self.assertEqual([finding["name"] for finding in after["findings"]
                          if finding["verdict"] != "true-sharing" and finding["share"] > 0.01], [])
        self.assertIn("Sharers.ids", by_name(after))

    def test_a_moving_collector_and_false_pointers(self):
        log = self.folder / "collections"
        result = self.launch("moving", "-XX:+UseParallelGC", "-Xmn16m", "-Xmx2g", f"-Xlog:gc:{log}",
                             millis=400)
        self.assertGreater(log.read_text().count("Pause Young"), 3)
        self.assert_stats(result)
        fields = {access["field"] for line in result["lines"] for access in line["accesses"]
                  if access["function"] in ("Sharers.send", "Sharers.receive")}
        self.assertEqual([field for field in fields
                          if not field.startswith(("Sharers.Stats.", "object+"))], [])

    def assert_undisturbed(self, process):
        """A JVM answers SIGQUIT by listening, or with a thread dump on its output."""
        self.assertIsNone(process.poll())
        for leftover in (f"/tmp/perf-{process.pid}.map", f"/tmp/.java_pid{process.pid}"):
            self.assertFalse(Path(leftover).exists(), leftover)
        process.terminate()
        self.assertEqual(process.stdout.read(), "")

    @needs_to_trace
    def test_attached_and_archived(self):
        java = self.start(*self.command("fields", "-XX:+DisableAttachMechanism", millis=100000))
        self.release(java)
        self.record("-p", java.pid, "--duration", "0.3")
        self.assert_undisturbed(java)
        for command in ("archive", "inject"):
            copy = self.folder / f"{command}d.tar.zst"
            auxc2c(command, "-i", self.data, "-o", copy)
            self.assert_stats(report(copy))
        if shutil.which("perf"):
            self.assertIn("worker", run("perf", "script", "-i", self.data, "-F", "comm").stdout)

    @needs_to_trace
    def test_a_hardware_sources_address_deep_in_an_array(self):
        java = self.start(*self.command("fields", "-XX:+UseSerialGC", "-Xms16m", "-Xmx16m"))
        pid, size = int(java.stdout.readline()), 16 << 20
        heap = (4 << 30) - size  # where compressed pointers need no shift
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            content = os.pread(memory.fileno(), size, heap)
        element = heap + content.index((0x1122334455667788).to_bytes(8, "little"))
        nothing = [heap + size - 4096, 8, 1 << 63]
        self.assertEqual(tool("read_runtime", pid, self.data, element, *nothing).stdout,
                         f"long[] {16 + 8 * 40000}\n")

    @needs_shared
    def test_a_server_that_takes_sigquit_as_an_order_to_exit(self):
        sources = SHARED / "workloads" / "defaults"
        home = Path(shutil.which("javac")).resolve().parents[1]
        run("javac", "-J-XX:TieredStopAtLevel=1", "-d", self.folder, sources / "Srv.java")
        host = self.compile(sources / "host.c", f"-I{home}/include", f"-I{home}/include/linux",
                            f"-L{home}/lib/server", "-ljvm", f"-Wl,-rpath,{home}/lib/server",
                            name="host")
        server = self.start(host, cwd=self.folder)
        wait_until(lambda: any(comm.read_text().startswith("Thread-") for comm in
                               Path(f"/proc/{server.pid}/task").glob("*/comm")), "the server")
        self.record("-p", server.pid, "--duration", "0.2")
        self.assert_undisturbed(server)

    def test_a_jvm_that_refuses_its_options(self):
        refused = self.record("--", *self.command("fields", "-XX:+Mistyped"), status=1)
        self.assertIn("Unrecognized VM option", refused.stderr)
        self.assertNotIn("The JVM with", refused.stderr)


@unittest.skipUnless(platform.machine() == "x86_64", "the test's JIT writes x86-64 code")
class UnknownJvm(RecorderCase):
    def test_it_is_said_and_its_perf_map_is_used(self):
        program = self.compile("tiny_jit.c", "-O1", name="libjvm.so")
        done = self.record("--", program, "map", cwd=self.folder)
        Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
        said = "is not one that auxc2c can read, so its fields have offsets"
        self.assertIn(said, done.stderr)
        result = report(self.data)
        self.assertIn(said, " ".join(result["warnings"]))
        self.assertIn("generated bump", {access["function"] for line in result["lines"]
                                         for access in line["accesses"]})


@unittest.skipUnless(PYTHON.exists(), "no free-threaded Python")
class Python(RecorderCase):
    def launch(self, case, *options, python=()):
        done = self.record(*options, "--", PYTHON, *python, PROGRAMS / "references.py", case)
        self.addCleanup(Path(f"/tmp/perf-{int(done.stdout)}.map").unlink, missing_ok=True)
        return report(self.data)

    def test_a_contended_reference_count(self):
        finding = self.launch("shared")["findings"][0]
        self.assertEqual((finding["name"], finding["verdict"]),
                         ("reference count of Settings", "true-sharing"))
        self.assertIn("reference count of Settings is contended", finding["advice"])
        self.assertIsNone(finding["advice_details"]["code"])
        self.data.write_bytes(self.data.read_bytes().replace(b"kind 5 0 ", b"gone 5 0 "))
        self.assertIn("reference count of a Python object", by_name(report(self.data)))

    def test_an_object_for_each_thread(self):
        self.assertNotIn("reference count of Settings", by_name(self.launch("own")))

    def test_the_frames_of_x_perf(self):
        finding = self.launch("shared", "-g", python=["-X", "perf"])["findings"][0]
        self.assertTrue(finding["callers"][0]["chain"][0].startswith("py::borrow:"), finding)
        if shutil.which("perf"):
            ours = auxc2c("script", "-i", self.data, "-F", "ip,sym").stdout
            theirs = run("perf", "script", "-i", self.data, "-F", "ip,sym", "--no-inline").stdout
            self.assertEqual(ours.count("py::borrow:"), theirs.count("py::borrow:"))


if __name__ == "__main__":
    main()
