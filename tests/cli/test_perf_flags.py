"""perf's flags for script, inject and report give what the installed perf gives."""
import json
import os
import re
import struct
from concurrent.futures import ThreadPoolExecutor

from harness import (PROGRAMS, ROOT, SHARED, Case, auxc2c, main, needs, needs_library,
                     needs_shared, perf_version, run)
from perf_profile import with_short_attrs
from pt_traces import TIMED, PtCase, step_into_pt

TRACES = SHARED / "traces"
MIXED = TRACES / "format/perf.data.hw_and_sw-3.4"
BRANCHES = TRACES / "format/perf.data.branch-4.14"
TRACE = TRACES / "pt/perf.data.intel_pt-4.14"
RECORDS = [f"--show-{kind}-events"
           for kind in ("mmap", "task", "switch", "lost", "namespace", "cgroup")]
# perf would name a stranger's code after this machine's.
NAMELESS = "-F", "-sym,-symoff"


def plain(text):
    """Our text is that of perf 6.1. What perf 6.12 has changed is taken out of both."""
    if perf_version() <= (6, 1):
        return text.splitlines()
    for changed, rest in ((r"\[-01\]|/- ", " "), (r" \(", "("), (r"(?m)^\t *\w*(\w{3})\b", r"\1"),
                          (r"(?m), (type|size) = .*", ""), (r"\|OP .*\|BLK", "")):
        text = re.sub(changed, rest, text)
    return [" ".join(line.split()) for line in text.splitlines()]


def both(path, *arguments):
    theirs = ()
    if perf_version() > (6, 1):
        # It forgets the name of a thread that has exited.
        arguments, theirs = (*arguments, "-F", "-comm"), ("-F", "-retire_lat")
    # Where a binary is missing, SIGPIPE from its addr2line would end perf.
    return (plain(auxc2c("script", "-i", path, *arguments).stdout),
            plain(run("perf", "script", "-f", "--kallsyms=/dev/null", "-i", path, *arguments,
                      *theirs, restore_signals=False).stdout))


class Comparing(Case):
    assert_same = PtCase.assert_same

    @classmethod
    def readable(cls, name):
        path = cls.folder / name.replace("/", "-")
        path.write_bytes(with_short_attrs((TRACES / name).read_bytes()))
        return path


@needs_shared
@needs("perf")
class Public(Comparing):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.sharing = cls.readable("pebs/c2c-coffeelake.data")
        cls.recordings = [*sorted(path for path in TRACES.glob("format/*perf*")
                                  if path.suffix != ".buildids" and "lbr-6.8" not in path.name),
                          TRACES / "pebs/perf.data.weight_struct", cls.sharing,
                          *map(cls.readable, ("ibs/c2c_seqlock.data", "format/lbr-6.8.perf.data",
                                              "format/sleep.data"))]

    def compare(self, cases, change=lambda lines: lines):
        with ThreadPoolExecutor(2) as pool:
            for case, (ours, theirs) in zip(cases, pool.map(lambda case: both(*case), cases)):
                with self.subTest(case[0].name, arguments=case[1:]):
                    self.assert_same(change(ours), change(theirs))

    def test_usual_columns_with_every_other_record(self):
        # In a pipe, perf adds the symbol whatever -F says.
        files = [path for path in self.recordings if "piped" not in path.name]
        self.assertGreater(len(files), 25)
        self.compare([(path, *RECORDS, *NAMELESS, "-F", "+misc", "--max-stack", 127)
                      for path in files])

    def test_every_flag_on_every_recording(self):
        """Those for traces and for code must leave a recording without either as perf does."""
        def is_foreign(path):
            """perf would take this machine's binary of the same name, whatever its build-id."""
            listed = auxc2c("script", "-i", path, "-F", "ip,dso").stdout
            return "[vdso]" not in listed and not any(
                map(os.path.exists, set(re.findall(r"\((/.*)\)", listed))))
        foreign = list(filter(is_foreign, self.recordings))
        self.assertGreater(len(foreign), 20)
        flags = (("--reltime", "--inline", "--no-demangle", "-F", "+callindent"),
                 ("--deltatime", "--full-source-path", "-F", "+srcline,+srccode"),
                 ("--call-trace",), ("--call-ret-trace",), ("--insn-trace",))
        self.compare([(path, "--max-stack", 127, *words) for path in foreign for words in flags])

    def test_headers(self):
        # perf misreads an empty section of the first, and finds no core ids in the others.
        misread = "armv7.perf_3.14", "ro_sample", "weight_struct"

        def known(lines):
            return [line for line in lines if not re.match(r"#\s*(bpf_|sub_prog|btf|AMD)", line)]
        self.compare([(TRACE, "--header-only")]
                     + [(path, "--header-only", "-I") for path in self.recordings
                        if not any(word in path.name for word in ("piped", *misread))], known)

    def test_the_header_of_a_pipe(self):
        self.compare([(path, "--header", "-F", "comm,tid") for path in self.recordings
                      if "piped.header" in path.name])

    def test_times_and_depths(self):
        chains = TRACES / "format/perf.data.callgraph-3.8"
        self.compare([(MIXED, "--reltime", "--ns"), (MIXED, "--deltatime", "-C", 1),
                      (MIXED, "--deltatime", "--show-task-events"),
                      (chains, "--max-stack", 2, *NAMELESS), (chains, "--max-stack", 0),
                      (self.sharing, "--show-kernel-path", "-F", "ip,dso"),
                      (BRANCHES, "-F", "ip,brstackoff,dso"),
                      (BRANCHES, "-F", "ip,brstackinsn")])

    def test_lost_records(self):
        """No public recording has one, so an EXIT becomes one: both have words to spare."""
        data = bytearray((TRACES / "format/perf.data.singleprocess-3.8").read_bytes())
        at = struct.unpack_from("<Q", data, 40)[0]
        while data[at] != 4:
            at += struct.unpack_from("<H", data, at + 6)[0]
        struct.pack_into("<I", data, at, 2)
        struct.pack_into("<2Q", data, at + 8, 0, 77)
        (path := self.folder / "lost.data").write_bytes(data)
        ours, theirs = both(path, "--show-lost-events")
        self.assertEqual(sum(line.endswith("PERF_RECORD_LOST lost 77") for line in ours), 1)
        self.assert_same(ours, theirs)

    def test_json(self):
        def objects(path, *arguments):
            lines = auxc2c("script", "--json", "-i", path, *arguments).stdout.splitlines()
            return [json.loads(line) for line in lines]
        path = TRACES / "format/perf.data.ctx_switch_namespaces-4.14"
        listed, text = objects(path, *RECORDS, "-F", "+misc"), both(path, *RECORDS)[1]
        self.assertEqual(*([re.findall(r"PERF_RECORD_\w+", line) for line in lines] for lines in (
            [each.get("record", "") for each in listed],
            [line for line in text if re.search("PERF_RECORD_|cycles:", line)])))
        self.assertEqual({each["misc"] for each in listed if "record" not in each}, {"K"})
        times = [each["time"] for each in objects(path)]
        self.assertEqual([each["time"] for each in objects(path, "--reltime")],
                         [time - times[0] for time in times])
        branch = objects(BRANCHES, "-F", "brstackoff")[0]["brstack"][0]
        self.assertEqual((branch["from"]["offset"], branch["to"]["offset"]), ("0x8e16", "0x71e3"))

    @needs_library("libipt")
    def test_the_columns_of_a_trace(self):
        self.compare([(TRACE, "--itrace=G"), (TRACE, "--itrace=w", *RECORDS)])
        for itrace in "b", "Zb":
            for lines in both(TRACE, f"--itrace={itrace}"):
                self.assertEqual({bool(re.search(r"\d +\d+\.\d{6}: +1 +branches", line))
                                  for line in lines if "branches" in line}, {True}, "time, no CPU")

    @needs_library("libipt")
    def test_a_list_of_instructions_shows_its_gaps(self):
        ours, theirs = ([line for line in lines if "trace error" in line]
                        for lines in both(TRACE, "--insn-trace"))
        self.assertEqual(ours[0], theirs[0])

    @needs_library("OpenCSD")
    def test_the_instructions_of_a_snapshot(self):
        def first(flag):
            return auxc2c("script", "-i", TRACES / "coresight/opencsd/etm/juno_r1_1",
                          flag).stdout.partition("\n")[0]
        self.assertRegex(first("--insn-trace"), " insn: 21 c0 42 b9$")
        self.assertRegex(first("--insn-trace=disasm"), r"\t\tldr w1, \[x1, #0x2c0\]$")

    @needs_library("libipt")
    def test_strip(self):
        def left(start, *program):
            output = self.folder / "stripped.data"
            start(*program, "inject", "--itrace=p", "--strip", "-i", TRACE, "-o", output)
            counts = dict(re.findall(r"(\w+) events: +(\d+)", run(
                "perf", "report", "--stats", "-i", output).stdout.partition("\n\n")[0]))
            return ({kind: counts.get(kind) for kind in ("MMAP", "MMAP2", "COMM", "EXIT", "AUX",
                                                         "SWITCH_CPU_WIDE", "ITRACE_START")},
                    set(run("perf", "script", "-F", "event", "-i", output).stdout.split()))
        ours = left(auxc2c)
        self.assertEqual(ours[1], {"cbr:", "psb:"})
        # perf would file this machine's kernel symbols under the recording's build-id.
        self.assertEqual(ours, left(run, "perf", "--buildid-dir", self.folder / "cache"))
        self.assertIn("would leave no sample", auxc2c("inject", "--strip", "-i", MIXED, "-o",
                                                      self.folder / "none", status=2).stderr)

    def test_report_lists_the_lines_that_perf_does(self):
        def ours(*options):
            return auxc2c("report", "-i", self.sharing, *options).stdout

        def lines(text):
            table = text.partition("Cache Line Table")[2].partition("Pareto")[0]
            return set(re.findall(r"^ +\d+ +(0x\w+)", table, re.M))

        def theirs(display):
            return lines(run("perf", "c2c", "report", "--stdio", "--no-source", "-g", "none", "-d",
                             display, "-i", self.sharing).stdout)
        self.assertEqual((lines(ours("-d", "rmt")), theirs("rmt")), (set(), set()))
        self.assertIn("No line has a remote HITM", ours("-d", "rmt"))
        self.assertTrue(set() < lines(ours("-d", "lcl", "-g", "none")) <= theirs("lcl"))
        self.assertEqual(lines(ours("-d", "rmt", "--show-all")), lines(ours("--show-all")))
        self.assertNotRegex(ours("-g", "none").partition("Pareto")[2], "calls |from |---0x")


@needs("perf")
class WithCode(PtCase):
    """The public recordings come without their programs."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.trace = cls.record("pt_flow.c", {"plain": TIMED}, "compute")["plain"]

    def test_instructions_and_their_source(self):
        own = "-S", "main,compute,choose,descend"
        self.assert_same(*both(self.trace, "--insn-trace", *own, "-F", "-time"))
        ours, theirs = both(self.trace, "--itrace=i50i", "-F", "ip,srcline,srccode", *own,
                            "--full-source-path")
        self.assertTrue(any(line.startswith("|") and "descend(" in line for line in ours))
        self.assert_same(ours, theirs)
        self.assertRegex(auxc2c("script", "-i", self.trace, "--insn-trace=disasm").stdout,
                         r"compute\+0x0 .*\t\tpush %r")

    def test_code_without_source_lines(self):
        """In a program at a fixed address, whose path is too long for its column."""
        program = self.compile("pt_flow.c", "-O2", "-g0", "-no-pie", "-Wl,-z,now", name="long" * 12)
        step_into_pt({(path := self.folder / "bare.data"): TIMED}, [program, "compute"])
        ours, theirs = ({line.strip() for line in lines if "[" in line} for lines in both(
            path, "--itrace=b", "-F", "ip,srcline", "--dsos", program))
        # perf 6.1 gives the place only where no symbol names it.
        self.assertRegex(min(theirs), r"^(long)+\[40\w{4}\]$")
        self.assertLessEqual(theirs, ours)
        self.assert_same(*(lines[:100] for lines in both(path, "--call-trace")))

    @staticmethod
    def ends_of_samples(data):
        at, size = struct.unpack_from("<2Q", data, 40)
        end = at + size
        while at < end:
            kind, _, length = struct.unpack_from("<IHH", data, at)
            at += length
            if kind == 9:
                yield at

    def with_cycles(self):
        """Samples with branch stacks, whose every entry is given a prediction and a time."""
        path = self.folder / "stacks.data"
        auxc2c("inject", "--itrace=i100il4", "-i", self.trace, "-o", path)
        data = bytearray(path.read_bytes())
        for end in self.ends_of_samples(data):
            for entry in range(4):
                struct.pack_into("<Q", data, end - 8 - 24 * entry, 7 * entry << 4 | 1 + entry % 2)
        path.write_bytes(data)
        return path

    def test_a_block_goes_on_after_an_interrupt(self):
        """The second branch of each stack becomes the kernel's return to where it was taken."""
        plain_path, path = self.with_cycles(), self.folder / "interrupted.data"
        data = bytearray(plain_path.read_bytes())
        for end in self.ends_of_samples(data):
            data[end - 72:end - 48], data[end - 48:end - 24] = data[end - 48:end - 24], struct.pack(
                "<3Q", 0xffffffff81e00000, *struct.unpack_from("<Q", data, end - 48), 0)
        path.write_bytes(data)
        ours, theirs = ([block.partition("#")[2].partition("#")[0]
                         for block in "\n".join(lines).split("\n\n")]
                        for lines in both(path, "-F", "ip,brstackinsn", "-S", "choose,descend"))
        self.assertGreater(max(block.count("insn:") for block in ours), 3)
        self.assert_same(ours, theirs)

    def test_the_path_between_branches(self):
        path = self.with_cycles()
        ours, theirs = ("\n".join(lines).split("\n\n") for lines in both(
            path, "-F", "ip,brstackinsnlen", "-S", "choose,descend"))
        self.assertRegex(ours[0], r"MISPRED \d+ cycles \[\d+\] [\d.]+ IPC")
        self.assertEqual(len(ours), len(theirs))
        for our_path, their_path in zip(ours, theirs):
            # perf 6.1 gives up at a branch that was not taken.
            start, gave_up, _ = their_path.partition("... not reaching")
            self.assertEqual(our_path[:len(start.rstrip())] if gave_up else our_path,
                             start.rstrip() if gave_up else their_path)
            self.assertNotIn("not reaching", our_path)
        first = json.loads(auxc2c("script", "-i", path, "--json", "-S", "choose,descend", "-F",
                                  "brstackinsn,srccode,disasm").stdout.partition("\n")[0])
        self.assertEqual(len(first["brstackinsn"]), ours[0].count("insn:"))
        self.assertIn(first["srccode"], (PROGRAMS / "pt_flow.c").read_text().splitlines())


@needs("perf")
class Refusals(Case):
    def test_each_flag_of_perf_works_or_has_its_way_out(self):
        manual = (ROOT / "docs/from-perf-c2c.md").read_text()
        for theirs, command in (("record", "record"), ("script", "script"), ("inject", "inject"),
                                ("report", "report"), ("c2c report", "report")):
            listed = run("perf", *theirs.split(), "-h", status=None)
            pattern = r"^ +(?:(-\w), )?(--[\w-]+)"
            flags = {flag for pair in re.findall(pattern, listed.stdout + listed.stderr, re.M)
                     for flag in pair if flag}
            ours = {flag for pair in re.findall(pattern, auxc2c(command, "--help").stdout, re.M)
                    for flag in pair}
            self.assertGreater(len(flags), 10)
            for flag in sorted(flags - ours):
                with self.subTest(theirs, flag=flag):
                    self.assertIn(f"perf's {flag} is absent: ",
                                  auxc2c(command, flag, status=2).stderr)
                    self.assertTrue(f"`{flag}`" in manual)

    def test_a_flag_that_means_something_else(self):
        for *words, hint in (("inject", "-j", "-i", "x", "jitdump"), ("script", "-d", "time order"),
                             ("record", "--", "-k", "mono", "true", "CLOCK_MONOTONIC"),
                             ("script", "--reltime", "--deltatime", "choose one"),
                             ("script", "-F", "tod", "perf script reads")):
            self.assertIn(hint, auxc2c(*words, status=2).stderr)


if __name__ == "__main__":
    main()
