"""The profile's numbers, against planted answers, against what ran, and against perf."""
import collections
import os
import re
import shutil
import struct

import harness
import scenes
import ticks
from harness import PROGRAMS, SHARED, auxc2c, needs, needs_library, needs_shared, report, run
from perf_profile import perf_rows
from pt_traces import TIMED, PtCase, script, truth

TRACES = SHARED / "traces"


def by_name(entries, key="share"):
    return {entry["name"]: entry[key] for entry in entries}


def text(path, *words, **options):
    return auxc2c("report", "-i", path, *words, **options).stdout


@needs("cc", "nm")
class Planted(harness.Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = scenes.server(cls.folder)

    def test_functions_have_the_cost_of_their_findings(self):
        whole = report(self.server)
        self.assertEqual(by_name(whole["profile"], "samples"),
                         {"on_send": 800, "on_receive": 800, "on_request": 800, "on_bucket": 400})
        for name, share in by_name(whole["by_function"]).items():
            self.assertAlmostEqual(by_name(whole["profile"])[name], share)
        self.assertEqual(set(by_name(whole["profile"], "total_share").values()), {None})
        self.assertIsNone(whole["memory"])

    def test_memory_by_level_and_by_data(self):
        memory = report(scenes.server(self.folder, "traced", kind="spe"), "--profile")["memory"]
        self.assertEqual(by_name(memory["levels"], "mean_latency")["remote-core"], 280)
        memory = report(self.server, "--profile")["memory"]
        self.assertEqual(by_name(memory["data"], "samples"),
                         {"tally": 1600, "requests": 800, "buckets": 400})
        self.assertEqual(by_name(memory["levels"], "cycles"),
                         {"other-core": 900 * 200, "remote-core": 400 * 300 + 100 * 200,
                          "store-l1": 0})
        self.assertEqual(by_name(memory["data"][0]["levels"], "mean_latency")["remote-core"], 300)

    def test_filters_apply(self):
        self.assertEqual(by_name(report(self.server, "--tid", "1003")["profile"], "samples"),
                         {"on_request": 400, "on_bucket": 200})

    def test_the_default_text_has_none(self):
        self.assertNotIn("Profile", text(self.server))

    def test_wrong_names_say_what_there_is(self):
        for words, message in ((["--event", "faults"], "no event 'faults'; it has memory, "),
                               (["--annotate", "nobody"], "no function 'nobody' was sampled")):
            self.assertIn(message, auxc2c("report", "-i", self.server, *words, status=2).stderr)

    def test_the_same_on_any_number_of_threads_and_thinned_only_unasked(self):
        path = self.folder / "long.data"
        harness.tool("bench_trace", "pebs", 600_000, path)
        whole, again = (report(path, "--profile", "-j", jobs) for jobs in (1, 3))
        self.assertEqual((whole["profile"], whole["memory"]), (again["profile"], again["memory"]))
        self.assertEqual(whole["profile_basis"]["samples"], whole["totals"]["samples"])
        part = report(path)["profile_basis"]
        self.assertEqual(part["one_in"], 2)
        self.assertAlmostEqual(part["samples"] / whole["totals"]["samples"], 0.5, delta=0.15)


@ticks.needs_x86_assembler
class Operands(harness.Case):
    def test_data_is_named_without_its_mapping_and_not_by_chance(self):
        source = self.folder / "operands.s"
        source.write_text("""
            .globl _start; .type _start, @function
            _start: mov total, %rax; mov pair(,%rdi,8), %rax; mov %rax, pair-8(,%rdi,8); ret
            .size _start, . - _start
            .bss; .zero 100000
            .type total, @object; .size total, 8; total: .zero 8
            .type pair, @object; .size pair, 16; pair: .zero 16
            """)
        program = self.compile(source, "-nostdlib", "-static", "-no-pie")
        entry, = struct.unpack_from("<Q", program.read_bytes(), 24)
        (path := self.folder / "code.data").write_bytes(ticks.recording_of(
            "x86-64", program, 1000, [(ticks.PID, 1000, {ticks.IP_REGISTER["x86-64"]: entry})]))
        listing = text(path, "--annotate", "_start")
        for pattern in r"mov total, %rax", r"mov pair\(,%rdi,8\), %rax", r"mov %rax, 0x\w+\(,%rdi":
            self.assertRegex(listing, pattern)


@needs("cc", "nm")
class Sources(harness.Case):
    MARKED = r"> +19 +tally.sent = 2;"

    def built(self, name, *flags, prefix=""):
        """A recording of name/src/net/shown.c, compiled from name/src."""
        source = self.folder / name / "src" / "net" / "shown.c"
        source.parent.mkdir(parents=True)
        source.write_text(prefix + (PROGRAMS / "shown.c").read_text())
        program = self.folder / f"{name}.out"
        run("cc", "-g", "-O1", "-no-pie", "-fno-pie", *flags, "net/shown.c", "-o", program,
            cwd=source.parents[1])
        at = {row.split()[2]: int(row.split()[0], 16)
              for row in run("nm", "--defined-only", program).stdout.splitlines()}
        lines = ["process", f"elf path={program}", f"store ip={at['on_send']} addr={at['tally']}"]
        return scenes.plant(self.folder / f"{name}.data", lines), source

    def test_the_root_finds_a_build_made_elsewhere(self):
        for name, new in ("moved", None), ("dot", "."), ("none", ""), ("packaged", "/usr/src/p-1"):
            flags = [] if new is None else [f"-ffile-prefix-map={self.folder / name / 'src'}={new}"]
            path, source = self.built(name, *flags)
            tree = shutil.move(source.parents[2], self.folder / f"{name}-now")
            self.assertIn("cannot be read here", self.annotated(path))
            for root in tree / "src", *([tree] if new != "/usr/src/p-1" else []):
                with self.subTest(name, root=root):
                    self.assertRegex(self.annotated(path, "--source-root", root), self.MARKED)

    def annotated(self, path, *words):
        return " ".join(text(path, "--annotate", "on_send", *words).split())

    def test_a_change_is_said_and_no_line_is_marked(self):
        path, source = self.built("edited")
        built = source.read_text()
        for edited in ("// new\n" + built, built.replace("long requests LINE;\n", ""),
                       built.replace("    tally.sent", "    pause();\n    tally.sent"),
                       built[:200]):
            source.write_text(edited)
            os.utime(source, (0, 0))
            shown = self.annotated(path)
            self.assertIn("shown.c has changed since the build", shown)
            self.assertNotIn("= 2;", shown)
        source.write_text(built.replace("= 2", "= 7"))
        os.utime(source, (2**32, 2**32))
        self.assertIn("modified after the build", self.annotated(path))

    def test_other_line_ends_are_no_change(self):
        path, source = self.built("ends")
        expected = self.annotated(path)
        self.assertRegex(expected, self.MARKED)
        source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
        os.utime(source, (0, 0))
        self.assertEqual(self.annotated(path), expected)


class Trace(PtCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.path = cls.record("pt_flow.c", {"plain": TIMED}, "compute")["plain"]

    def test_every_instruction_counts_in_its_function_and_its_callers(self):
        whole = report(self.path)
        self.assertEqual(whole["profile_basis"]["samples"], len(truth(self.path, "i")))
        ran = collections.Counter(row[1] for row in script(self.path, "i1i", "ip,sym"))
        functions = {entry["name"]: entry for entry in whole["profile"]}
        for name in "choose", "descend", "compute", "ascending":
            self.assertEqual(functions[name]["samples"], ran[name])
        descend, compute = functions["descend"], functions["compute"]
        self.assertEqual(descend["total_share"], descend["share"])
        self.assertIn("descend", by_name(descend["callers"]))
        self.assertAlmostEqual(compute["total_share"],
                               compute["share"] + sum(by_name(compute["callees"]).values()))
        self.assertGreater(compute["total_share"], 0.99)

    @needs("perf")
    def test_a_period_gives_perfs_profile(self):
        ours = {entry["name"]: entry for entry in report(self.path, "--itrace=i100i")["profile"]}
        theirs = perf_rows(self.path, "--itrace=i100ig128", "--children", "--sort=sym")
        for name in "choose", "descend", "compute", "ascending":
            total, own = theirs[name]
            self.assertAlmostEqual(100 * ours[name]["share"], own, delta=0.01)
            self.assertAlmostEqual(100 * ours[name]["total_share"], total, delta=0.01)
        self.assertRegex(text(self.path, "--itrace=i100i"), r"\AProfile of instructions")

    def test_the_code_has_symbols_fields_and_source(self):
        shown = text(self.path, "--annotate", "compute")
        for pattern in (r"\d% [ >] [0-9a-f]+  call choose$", r"^ +pt_flow.c:\d+ +qsort\(values",
                        r"mov %r\w+, sink$", r"\(%rsp.*\) +values\[", r"\d% +\d+ +qsort\(values"):
            self.assertRegex(shown, re.compile(pattern, re.M))


@needs_shared
class Public(harness.Case):
    @needs("perf")
    def test_own_and_total_cost_by_binary_are_perfs(self):
        path = TRACES / "format" / "perf.data.callgraph-3.8"
        ours = {entry["binary"]: entry for entry in report(path)["profile"]}
        theirs = perf_rows(path, "--children", "--sort=dso")
        for name in "chrome", "libpthread-2.15.so", "libglib-2.0.so.0.3400.3", "libc-2.15.so":
            total, own = theirs[name]
            self.assertAlmostEqual(100 * ours[name]["share"], own, delta=0.01)
            self.assertAlmostEqual(100 * ours[name]["total_share"], total, delta=0.01)

    @needs("perf")
    def test_latency_by_level_is_perfs(self):
        path = TRACES / "pebs" / "perf.data.weight_struct"
        levels = report(path, "--profile")["memory"]["levels"]
        theirs = perf_rows(path, "--mem-mode", "--sort=mem", "-n")
        names = {"l1": "L1", "fill-buffer": "LFB", "l2": "L2", "llc": "L3"}
        theirs = {re.match(r"\w+", name)[0]: row for name, row in theirs.items()}
        cycles = sum(level["cycles"] for level in levels)
        self.assertEqual({names[level["name"]]: [round(100 * level["cycles"] / cycles, 2),
                                                 level["samples"]] for level in levels}, theirs)

    def test_another_cores_loads_are_the_published_hitms(self):
        for name, hitms in ("pebs/c2c-coffeelake.data", 124), ("ibs/c2c_seqlock.data", 3):
            levels = report(TRACES / name, "--profile")["memory"]["levels"]
            self.assertEqual(by_name(levels, "samples")["other-core"], hitms)

    def test_a_part_of_a_recording_without_memory_samples(self):
        path = TRACES / "format" / "perf.data.callgraph-3.8"
        counts = [report(path, *words)["profile_basis"]["samples"]
                  for words in (["--time", "0%,50%"], ["--time", "50%,100%"], [])]
        self.assertGreater(min(counts), 0)
        self.assertEqual(counts[0] + counts[1], counts[2])

    @needs_library("OpenCSD")
    def test_an_inconclusive_trace_ends_with_its_profile(self):
        path = TRACES / "coresight" / "opencsd" / "etm" / "a57_single_step"
        count = len(script(path, "i1i", "ip"))
        self.assertRegex(text(path),
                         rf"(?s)\AInconclusive.*Profile of instructions: {count} sample")


if __name__ == "__main__":
    harness.main()
