"""CoreSight on traces of a real AArch64 program, run in QEMU and encoded by tools/write_etm."""
import json
import os
import re
from collections import defaultdict

from call_trees import calls_of
from harness import (Case, auxc2c, main, needs, needs_library, perf_decodes_coresight, perf_version,
                     report, run, tool)

PID = 1000
LAYOUTS = ["", "raw", "shared", "per-thread", "raw per-thread", "v0", "v2", "v2 shared",
           "v2 per-thread", "raw v2 vmid", "no-context", "shared no-context", "no-timestamps",
           "own-clock", "overwrite", "cycles"]


def by_thread(text):
    """Lines that begin with a thread id and go on with hex numbers."""
    found = defaultdict(list)
    for line in text.splitlines():
        tid, *numbers = line.replace("=>", "").split()
        found[int(tid)].append(tuple(int(number, 16) for number in numbers))
    return dict(found)


class Program:
    def __init__(self, path):
        self.path = path
        log = path.with_suffix(".log")
        stepping = "-one-insn-per-tb" if "one-insn" in run("qemu-aarch64", "-h", status=None).stdout \
            else "-singlestep"
        run("qemu-aarch64", stepping, "-d", "exec,nochain", "-D", log, path,
            env={"PATH": os.environ["PATH"]})
        steps = re.findall(r"^Trace (\d+): \w+ \[\w+/(\w+)/", log.read_text(), re.M)
        self.ran = defaultdict(list)
        for thread, ip in steps:
            ips = self.ran[PID + int(thread)]
            # QEMU logs an instruction again when it has to restart it.
            if not ips or ips[-1] != int(ip, 16):
                ips.append(int(ip, 16))
        self.symbols = {name: int(address, 16) for address, name in
                        re.findall(r"(\w+) \w (\w+)", run("aarch64-linux-gnu-nm", path).stdout)}

    def trace(self, layout=""):
        path = self.path.with_name(f"{self.path.name}-{layout.replace(' ', '-')}.data")
        if not path.exists():
            steps = "".join(f"{tid - PID} {ip:x}\n" for tid in self.ran for ip in self.ran[tid])
            tool("write_etm", self.path, path, *layout.split(), input=steps)
        return path


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@needs_library("OpenCSD")
class GeneratedTraces(Case):
    @classmethod
    def build(cls, name, *flags):
        return Program(cls.compile("two_counters.c", "-static", "-fno-toplevel-reorder", *flags,
                                   name=name, compiler="aarch64-linux-gnu-gcc"))

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.build("counters", "-O2")
        cls.ran = {tid: [(ip,) for ip in ips] for tid, ips in cls.program.ran.items()}

    def script(self, letters, fields, layout="", *more):
        return auxc2c("script", "-i", self.program.trace(layout), f"--itrace={letters}", "-F",
                      fields, *more).stdout

    def assert_same(self, ours, theirs):
        """Shows the first difference; unittest would take minutes over all of them."""
        self.assertEqual(sorted(ours), sorted(theirs))
        for tid in ours:
            for index, (a, b) in enumerate(zip(ours[tid], theirs[tid])):
                if a != b:
                    self.fail(f"thread {tid}, item {index}: {a} is not {b}")
            self.assertEqual(len(ours[tid]), len(theirs[tid]))

    def test_the_flow_is_what_ran(self):
        self.assertEqual(len(self.ran), 2)
        for layout in LAYOUTS:
            with self.subTest(layout):
                self.assert_same(by_thread(self.script("i1ie", "tid,ip", layout)), self.ran)

    @needs("perf")
    def test_perf_finds_the_same(self):
        if not perf_decodes_coresight():
            self.skipTest("this perf was built without OpenCSD")
        # perf 6.1 knows neither header version 2 nor, for each CPU, trace without timestamps.
        # perf 6.12 needs version 2 for raw trace.
        for layout in ["", "raw v2" if perf_version() >= (6, 12) else "raw", "v0", "vmid", "shared"]:
            with self.subTest(layout):
                done = run("perf", "script", "-i", self.program.trace(layout), "--itrace=i1i", "-F",
                           "tid,ip", status=None)
                theirs = by_thread(done.stdout)
                self.assertEqual(len(theirs), 2, done.stderr)
                for tid, ours in by_thread(self.script("i1i", "tid,ip", layout)).items():
                    # It drops a few instructions that ran, where a fragment ends.
                    rest = iter(ours)
                    self.assertTrue(all(ip in rest for ip in theirs[tid]))
                    self.assertGreater(len(theirs[tid]), 0.99 * len(ours))

    def test_branches_are_the_jumps_of_the_flow(self):
        found = by_thread(self.script("b", "tid,ip,addr"))
        ours = {tid: [(a, b) for a, b in pairs if a and b and b != a + 4]
                for tid, pairs in found.items()}
        jumps = {tid: [(a, b) for a, b in zip(ips, ips[1:]) if b != a + 4]
                 for tid, ips in self.program.ran.items()}
        self.assert_same(ours, jumps)

    def test_the_call_tree(self):
        for layout in ["", "raw per-thread", "no-timestamps"]:
            with self.subTest(layout):
                threads = calls_of(self.program.trace(layout))
                depths = [[call.depth for call in threads[PID] if call.name == name]
                          for name in ("main", "produce")]
                self.assertEqual(depths[1], [depths[0][0] + 1] * 1500)
                self.assertEqual([call.name for call in threads[PID + 1]].count("consumer"), 1)

    def test_times(self):
        """Step N of a slice runs 10 N ns into it; a slice has 2000 steps and a pause of 1 us."""
        for layout, letters, most_off in [("", "", 200), ("own-clock", "T", 200),
                                          ("own-clock", "", 21000), ("no-timestamps", "", 21000)]:
            with self.subTest(layout, letters=letters):
                lines = self.script("i1i" + letters, "tid,time", layout, "--ns").splitlines()
                times = [(int(tid), int(time.replace(".", "")[:-1]))
                         for tid, time in map(str.split, lines)]
                self.assertEqual([time for _, time in times], sorted(time for _, time in times))
                own = [time for tid, time in times if tid == PID + 1]
                first_slice = (own[1000] - 10**9) // 21000
                off = [abs(time - (10**9 + (first_slice + n // 2000) * 21000 + n % 2000 * 10))
                       for n, time in enumerate(own[2000:-2000], 2000)]
                self.assertLess(max(off), most_off)

    def test_every_letter(self):
        total = sum(map(len, self.ran.values()))
        produce = self.program.symbols["produce"]

        def samples(letters, layout=""):
            done = auxc2c("script", "--json", "-i", self.program.trace(layout),
                          f"--itrace={letters}")
            self.assertEqual(done.stderr, "")
            return [json.loads(line) for line in done.stdout.splitlines()]

        def into_produce(letters):
            return sum(1 for source, target in by_thread(self.script(letters, "tid,ip,addr"))[PID]
                       if source and target == produce)

        cycles = self.script("y100i", "period", "cycles").split()
        table = {
            "i": (len(samples("i100i")), sum(len(ips) // 100 for ips in self.ran.values())),
            "y": (round(sum(map(int, cycles)) / total), 2),
            "b": (into_produce("b"), 1500),
            "c": (into_produce("c"), 1500),
            "r": (into_produce("r"), 0),
            "e": (re.findall("Overflow packet|Lost trace data", self.script("e", "ip", "lossy")),
                  ["Overflow packet", "Lost trace data"]),
            "e-o-l": (self.script("e-o-l", "ip", "lossy"), ""),
            "s": (len(self.script("i1is1000", "ip").splitlines()), total - 1000),
            "g": (bool(re.search(r" produce\n.* main\n", self.script("i7ig", "ip,sym"))),
                  True),
            "l": (len(self.script("i5000il3", "brstack").splitlines()[0].split()), 3),
            "A": ("IPC: 0.5" in self.script("bA", "ip,ipc", "cycles"), True),
            "Z": ({sample.get("time") or 0 for sample in samples("i100iZ")}, {0}),
        }
        for letter, (found, expected) in table.items():
            with self.subTest(letter):
                self.assertEqual(found, expected)
        for letter in "yxwpoIdfmtaGLqA":
            with self.subTest(letter):
                done = auxc2c("script", "-i", self.program.trace(), f"--itrace={letter}")
                self.assertIn(f"cannot supply '{letter}'", done.stderr)

    def test_memory_samples_come_from_the_code(self):
        found = by_thread(self.script("M", "tid,addr"))
        self.assertEqual(found[PID].count((self.program.symbols["produced"],)), 2 * 1500)
        self.assertEqual(found[PID + 1].count((self.program.symbols["consumed"],)), 2 * 3000)

    def test_report_names_the_falsely_shared_globals(self):
        unoptimised = self.build("unoptimised", "-O0")
        for program, layout in [(self.program, ""), (self.program, "raw no-timestamps"),
                                (self.program, "shared"), (unoptimised, "")]:
            with self.subTest(layout):
                found = report(program.trace(layout))
                self.assertEqual((found["source"], found["evidence"]), ("etm", "inferred"))
                line = found["lines"][0]
                self.assertEqual(line["verdict"], "false-sharing")
                self.assertLessEqual({"produced", "consumed"},
                                     {access["field"] for access in line["accesses"]})

    def test_report_is_silent_without_contention(self):
        padded = self.build("padded", "-O2", "-DALIGNMENT=64", "-DROUNDS=4000")
        longer = self.build("longer", "-O2", "-DROUNDS=4000")
        for trace in [padded.trace(), longer.trace("in-turn"),
                      longer.trace("in-turn no-timestamps")]:
            with self.subTest(trace.name):
                found = report(trace)
                # Some C libraries take long to start, with addresses that are mostly unknown.
                self.assertRegex(found["why_inconclusive"] or "", "^$|accesses did not follow")
                self.assertEqual(found["findings"], [])

    def test_injected_samples_read_back(self):
        output = self.folder / "injected.data"
        auxc2c("inject", "--itrace=b", "-i", self.program.trace(), "-o", output)
        self.assert_same(by_thread(auxc2c("script", "-i", output, "-F", "tid,ip,addr").stdout),
                         by_thread(self.script("b", "tid,ip,addr")))

    def test_dump_lists_every_fragment(self):
        text = auxc2c("dump", "-i", self.program.trace("shared")).stdout
        slices = sum(-(-len(ips) // 2000) for ips in self.ran.values())
        self.assertEqual(text.count("I_ASYNC"), slices)

    def test_a_missing_binary_is_named_once(self):
        trace = self.program.trace()
        hidden = self.program.path.rename(self.folder / "hidden")
        self.addCleanup(hidden.rename, self.program.path)
        done = auxc2c("script", "-i", trace, "--itrace=be")
        self.assertEqual(done.stderr.count(str(self.program.path)), 1)
        self.assertIn("Failed to get instruction", done.stdout)


if __name__ == "__main__":
    main()
