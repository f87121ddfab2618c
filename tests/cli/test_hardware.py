"""`record` and `doctor` on described machines, through the simulated kernel."""
import json
import platform
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import machines as m
from harness import (AUXC2C, BINARIES, PROGRAMS, Case, auxc2c, is_built_with, main, needs,
                     needs_native, perf_decodes_coresight, run)

SMALL_RINGS = ("--buffer-size", "16K", "--aux-size", "16K")
RECORDINGS = {
    "skylake": (m.skylake, "pebs", "measured"),
    "sapphire rapids": (m.sapphire_rapids, "pebs", "measured"),
    "alder lake": (m.alder_lake, "pebs", "measured"),
    "3.10": (m.linux_3_10, "pebs", "measured"),
    "3.19": (m.linux_3_10.but(kernel=319), "pebs", "measured"),
    "3.10 timer": (m.linux_3_10.but(files={}, virtual=True), "timer", "inferred"),
    "zen 3": (m.zen3, "ibs", "inferred"),
    "zen 4": (m.zen4, "ibs", "measured"),
    "zen 5": (m.zen5, "ibs", "measured"),
    "n1 in a container": (m.neoverse_n1.but(contained=1), "spe", "measured"),
    "n1": (m.neoverse_n1, "spe", "measured"),
    "n1 as a user": (m.neoverse_n1.but(capable=0), "spe", "measured"),
    "v2": (m.neoverse_v2, "spe", "measured"),
    "unlike cores": (m.neoverse_v2.but(identity=(m.A53, m.N1, m.V2, m.V2)), "spe", "measured"),
    "pt": (m.skylake, "pt", "inferred"),
    "pebs in pt": (m.alder_lake_n, "pt", "measured"),
    "etm4": (m.coresight_board, "etm", "inferred"),
    "ete": (m.ete_board, "etm", "inferred"),
    "ete in a container on 7.3": (
        m.ete_board.but(kernel=703, contained=1, files=m.coresight(True, "config:4-7")),
        "etm", "inferred"),
}


class Simulated(Case):
    def simulate(self, machine, *words, program=BINARIES / "tests/simulate", running=(), **options):
        root = Path(tempfile.mkdtemp(dir=self.folder))
        machine.write(root)
        for pid in running:
            (root / f"proc/{pid}").symlink_to(f"/proc/{pid}")
        done = run(program, root, *machine.settings(), *words, cwd=root, **options)
        said = done.stderr if isinstance(done.stderr, str) else done.stderr.decode()
        return SimpleNamespace(path=root / "perf.data", out=done.stdout, said=" ".join(said.split()))

    def record(self, machine, *options, settings=()):
        made = self.simulate(machine, *settings, "record", "--buildid-dir", "cache", *options,
                             "--", "cat")
        made.kernel = json.loads(made.out)
        return made

    def refusal(self, machine, *options):
        made = self.simulate(machine, "record", *options, "--", "true", status=2)
        self.assertFalse(made.path.exists())
        return made.said

    def record_case(self, name, *options, **more):
        machine, source, _ = RECORDINGS[name]
        chosen = ("--source", source) if source in ("pt", "etm") else ()
        return self.record(machine, *chosen, *options, **more)

    def report(self, made):
        for source, library in ("pt", "libipt"), ("etm", "opencsd"):
            if f"with the {source} source" in made.said and not is_built_with(library):
                self.skipTest(f"built without {library}")
        return json.loads(auxc2c("report", "--json", "-i", made.path).stdout)

    def assert_finds_sharing(self, made):
        found = self.report(made)
        self.assertEqual([(line["address"], line["verdict"]) for line in found["lines"]],
                         [(hex(m.COUNTERS), "false-sharing")], found["warnings"])
        self.assertEqual(found["findings"][0]["name"], "counters")
        writers = {(access["offset"], *access["tids"]) for access in found["lines"][0]["accesses"]}
        first = min(writers)[1]
        self.assertEqual(writers, {(0, first), (8, first + 1)})
        return found

    def info(self, made):
        return json.loads(auxc2c("info", "--json", "-i", made.path).stdout)

    def events(self, made):
        """Each event's attr, as perf reads it."""
        if not shutil.which("perf"):
            self.skipTest("not installed: perf")
        lines = run("perf", "evlist", "-v", "-i", made.path).stdout.splitlines()
        return {line.partition(": ")[0]: line + "," for line in lines if not line.startswith("#")}

    def trace_sizes(self, made):
        dump = auxc2c("dump", "-i", made.path).stdout
        return [int(size, 0) for size in re.findall(r"AUXTRACE\b.*?size[=: ]+(\w+)", dump)]


class Recording(Simulated):
    def test_report_finds_the_sharing_and_nothing_is_lost_in_the_rings(self):
        for name, (_, source, evidence) in RECORDINGS.items():
            with self.subTest(name):
                made = self.record_case(name, *SMALL_RINGS)
                self.assertIn(f"with the {source} source", made.said)
                found = self.assert_finds_sharing(made)
                self.assertEqual(found["evidence"], evidence)
                self.assertEqual((found["totals"]["lost"], found["totals"]["decode_errors"]), (0, 0))
                self.assertGreater(made.kernel["wraps"], 0)
                self.assertEqual(self.info(made)["records"].get("SAMPLE", 0), made.kernel["samples"])
                if source == "spe":
                    self.assertEqual(found["totals"]["samples"], made.kernel["trace_bytes"] // 64)

    def test_top_finds_the_sharing(self):
        for name in "skylake", "n1":
            with self.subTest(name):
                made = self.simulate(RECORDINGS[name][0], "top", "--json", "--", "cat")
                last = json.loads(made.out.splitlines()[-1])
                self.assertEqual((last["source"], [each["name"] for each in last["findings"]]),
                                 (RECORDINGS[name][1], ["counters"]))

    @needs("perf")
    def test_a_stream_is_as_good_as_a_file(self):
        for name, itrace in ("skylake", "M"), ("n1", "M"), ("pt", "b"):
            with self.subTest(name):
                machine, source, _ = RECORDINGS[name]
                made = self.simulate(machine, "record", "--buildid-dir", "cache", "--source", source,
                                     "-m", "4,4", "-o", "-", "--", "cat", text=False)
                # The simulated kernel's tally follows.
                stream = made.out[:made.out.rindex(b'{"samples"')]
                made.path.write_bytes(stream)
                self.assert_finds_sharing(made)
                ours, theirs = (
                    sorted(row.split()[0] for row in run(
                        program, "script", f"--itrace={itrace}", "-F", "ip", "-i", "-", input=stream,
                        text=False).stdout.splitlines()) for program in (AUXC2C, "perf"))
                self.assertTrue(ours and ours == theirs)

    @needs("perf")
    def test_perf_decodes_what_was_recorded(self):
        for name, (_, source, _) in RECORDINGS.items():
            # Those need a newer perf than 6.1.
            if name.startswith(("unlike cores", "ete")):
                continue
            # perf believes the host's thread ids.
            if name == "n1 in a container":
                continue
            with self.subTest(name):
                made = self.record_case(name, *SMALL_RINGS)
                itrace = {"spe": ["--itrace=M"], "pt": ["--itrace=be"], "etm": ["--itrace=b"]}
                done = run("perf", "script", "-i", made.path, "-F", "comm,tid,ip,sym",
                           *itrace.get(source, []), status=None)
                if source == "etm" and not perf_decodes_coresight():
                    self.skipTest("this perf was built without OpenCSD")
                self.assertEqual(done.returncode, 0, done.stderr)
                rows = [line.split() for line in done.stdout.splitlines()]
                seen = {(row[0], row[1], row[3]) for row in rows if row[3] != "[unknown]"}
                self.assertEqual(sorted((comm, symbol) for comm, _, symbol in seen),
                                 [("bumper", "first"), ("bumper", "second")])
                if source == "spe":
                    self.assertEqual(len(rows), made.kernel["trace_bytes"] // 64)
                elif source not in itrace:
                    self.assertEqual(len(rows), made.kernel["samples"])

    def test_lost_samples_are_counted(self):
        made = self.record(m.skylake, *SMALL_RINGS, settings=["flood=1"])
        self.assertGreater(made.kernel["lost"], 0)
        self.assertIn(f"dropped {made.kernel['lost']} records", made.said)
        self.assertEqual(self.assert_finds_sharing(made)["totals"]["lost"], made.kernel["lost"])

    def test_a_trace_that_fills_its_ring_is_turned_on_again(self):
        # The simulated kernel fails if it is not.
        for name in ("n1", "pt", "etm4"):
            with self.subTest(name):
                made = self.record_case(name, "--aux-size", "16K", settings=["flood=1"])
                self.assertGreaterEqual(made.kernel["truncations"], 2)
                self.assertIn(f"filled up {made.kernel['truncations']} times", made.said)
                self.assert_finds_sharing(made)

    def test_snapshots_come_at_the_signal_and_at_the_end(self):
        for name in ("n1", "pt", "ete"):
            with self.subTest(name):
                made = self.record_case(name, "--snapshot", "--aux-size", "16K",
                                        settings=["snapshot=1"])
                self.assertEqual(self.trace_sizes(made), [16384] * 4)
                self.assert_finds_sharing(made)

    def test_a_snapshot_repeats_nothing_when_the_ring_has_not_wrapped(self):
        made = self.record(m.neoverse_n1, "--snapshot", settings=["snapshot=1"])
        self.assertEqual(sum(self.trace_sizes(made)), made.kernel["trace_bytes"])

    def test_nor_when_it_wraps_between_two_snapshots(self):
        made = self.record(m.neoverse_n1, "--snapshot", "--aux-size", "1M", settings=["snapshot=1"])
        self.assertGreater(made.kernel["trace_bytes"], 2 << 20)
        self.assertEqual(sum(self.trace_sizes(made)), made.kernel["trace_bytes"])

    def test_rings_shrink_to_the_limit_on_locked_memory(self):
        made = self.record(m.neoverse_n1.but(capable=0), settings=[f"locked_limit={4 * 516 << 10}"])
        self.assertIn("cut the trace buffers to 256 KiB", made.said)
        self.assert_finds_sharing(made)

    def test_a_trace_of_user_code_comes_with_ticks(self):
        for name, period, options in ("pebs in pt", 100270, ()), ("etm4", 10**6, ("-F", "1000")):
            with self.subTest(name):
                made = self.record_case(name, *options)
                self.assertNotIn("-F was ignored", made.said)
                ticks = self.events(made)["cpu-clock:u"]
                self.assertRegex(ticks, rf"sample_freq }}: {period},.*REGS_USER\|STACK_USER")
        for options in ("--source", "pt", "-k"), ("-e", "intel_pt/branch=0/"):
            self.assertNotIn("cpu-clock:u", self.events(self.record(m.skylake, *options)))

    def test_a_trace_may_come_after_other_events(self):
        made = self.record(m.skylake.but(kernel=703), "-e", "cpu/mem-stores/P", "-e", "intel_pt//")
        self.assertEqual(len(self.info(made)["events"]), 3)
        self.assertGreaterEqual(sum(self.trace_sizes(made)), made.kernel["trace_bytes"])

    def test_pebs_in_a_trace_of_all_cpus_raises_no_interrupts(self):
        made = self.record(m.alder_lake_n, "--source", "pt", "-a")
        self.assertIn("aux-output", self.info(made)["events"][1]["name"])
        self.assertGreater(made.kernel["trace_bytes"], 0)
        self.assertEqual(made.kernel["interrupts"], 0)

    def test_a_thread_may_exit_while_its_group_is_opened(self):
        pids = []
        for _ in range(2):
            sleeper = subprocess.Popen(["sleep", "600"])
            self.addCleanup(sleeper.wait)
            self.addCleanup(sleeper.kill)
            pids.append(sleeper.pid)
        for kernel in 601, 612:
            made = self.simulate(m.sapphire_rapids.but(kernel=kernel), f"exiting={min(pids)}",
                                 "record", "--buildid-dir", "cache", "-p", f"{pids[0]},{pids[1]}",
                                 running=pids)
            self.assertIn("with the pebs source", made.said)
            self.assertEqual(self.info(made)["records"]["SAMPLE"], json.loads(made.out)["samples"])

    def test_a_trace_keeps_to_max_size(self):
        made = self.record(m.neoverse_n1, "--max-size", "300K")
        self.assertLessEqual(made.path.stat().st_size, 300 << 10)
        self.assertIn("stopped early", made.said)


@needs_native
class Heap(Simulated):
    """The program and its heap log are real; its accesses and the kernel's clock are simulated."""
    MAPPED = 0x480000

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        shutil.copy(BINARIES / "libauxc2c-heap.so", cls.folder)
        cls.beside_tracker = shutil.copy(BINARIES / "tests/simulate", cls.folder)
        cls.tenants = cls.compile("tenants.c")

    def record_heap(self, machine, setting, *words, **more):
        return self.simulate(machine, setting, "record", "--buildid-dir", "cache", "--heap", *words,
                             program=self.beside_tracker, **more)

    def assert_names_the_second_block(self, name, *address):
        machine, source, _ = RECORDINGS[name]
        chosen = ("--source", source) if source != "spe" else ()
        made = self.record_heap(machine.but(line=self.MAPPED), "tenants=1", *chosen, "--",
                                self.tenants, *address)
        self.assertIn(f"with the {source} source", made.said)
        code = (PROGRAMS / "tenants.c").read_text().splitlines()
        site = 1 + code.index("    char *second = TAKE(at);")
        self.assertEqual([(line["verdict"], [block["allocated_at"] for block in line["objects"]])
                          for line in self.report(made)["lines"]],
                         [("false-sharing", [f"tenants.c:{site}"])])

    def test_spe(self):
        self.assert_names_the_second_block("n1")

    def test_samples_of_a_kernel_without_a_choice_of_clocks(self):
        self.assert_names_the_second_block("3.19", hex(self.MAPPED))

    def test_traces_of_control_flow(self):
        for name in ("pt", "pebs in pt", "etm4", "ete"):
            with self.subTest(name):
                self.assert_names_the_second_block(name, hex(self.MAPPED))

    def test_a_trace_that_cannot_be_timed_gives_way_to_the_timer(self):
        made = self.record_heap(m.neoverse_n1, "no_clock=1", "--", "cat")
        self.assertRegex(made.said, "using the timer source, not spe: .* --heap could not tell")


class Events(Simulated):
    def assert_has(self, attr, *parts):
        for part in parts:
            self.assertIn(part + ",", attr)

    def test_hybrid_cores_each_get_their_events(self):
        events = self.events(self.record(m.alder_lake, "--ldlat", "50"))
        self.assertEqual(list(events), [
            "cpu_core/mem-loads-aux/", "cpu_core/mem-loads,ldlat=50/", "cpu_core/mem-stores/P",
            "cpu_atom/mem-loads,ldlat=50/P", "cpu_atom/mem-stores/P", "dummy:u"])
        self.assert_has(events["cpu_atom/mem-loads,ldlat=50/P"], "config: 0x5d0", "config1 }: 0x32",
                        "precise_ip: 2")

    def test_terms_modifiers_and_groups(self):
        events = self.events(self.record(
            m.sapphire_rapids, "-e", "{cpu/mem-loads-aux/,cpu/ldlat=9,mem-loads,name=slow/ppp}:u",
            "-e", "cpu/event=0xcd,umask=2,cmask=1,period=5000/k,mem-stores:p,r82d0"))
        self.assert_has(events["slow"], "config: 0x1cd", "config1 }: 0x9", "exclude_kernel: 1",
                        "precise_ip: 2")
        self.assert_has(events["cpu/event=0xcd,umask=2,cmask=1,period=5000/k"], "config: 0x10002cd",
                        "sample_freq }: 5000", "exclude_user: 1")
        self.assert_has(events["cpu/mem-stores/p"], "config: 0x2cd", "precise_ip: 1")
        self.assert_has(events["r82d0"], "config: 0x82d0")

    def test_ibs_rounds_its_period_and_filters_in_software(self):
        events = self.events(self.record(m.zen4, "-e", "ibs_op/cnt_ctl/", "-c", "1001", "-u"))
        self.assert_has(events["ibs_op/cnt_ctl/"], "config: 0x80000", "sample_freq }: 1008",
                        "config2 }: 0x1")

    def test_ibs_keeps_to_its_shortest_period(self):
        made = self.record(m.zen5, "-c", "100")
        self.assertIn("with the ibs source", made.said)
        self.assertIn("one op in 144", made.said)
        self.assert_has(self.events(made)["ibs_op//"], "sample_freq }: 144")

    def test_zen5_says_what_its_latency_filter_hides(self):
        made = self.record(m.zen5, "--ldlat", "200")
        self.assertEqual(made.kernel["samples"], 0)
        self.assertIn("cores that share an L3", made.said)
        zen6 = m.zen5.but(identity=("AuthenticAMD", 26, 0x50))
        self.assertNotIn("L3", self.record(zen6, "--ldlat", "200").said)

    def test_etm3_header_holds_the_register_not_the_events_config(self):
        for kernel, field in (612, "config:28"), (703, "config:4-7"):
            machine = m.coresight_board.but(kernel=kernel, files=m.etm3(field))
            data = self.record(machine, "-e", "cs_etm/cycacc/").path.read_bytes()
            _, cpu, _, control = struct.unpack_from("<4Q", data, data.index(b"\x30" * 8))
            self.assertEqual((cpu, control), (1, 1 << 28 | 1 << 12))

    def record_by_libpfm(self, *names, machine=m.skylake):
        if not is_built_with("libpfm"):
            self.skipTest("built without libpfm")
        if platform.machine() != "x86_64" or BINARIES.name == "emulated":
            self.skipTest("libpfm4 has Intel's events only on x86-64")
        names = [f"skx::MEM_INST_RETIRED:ALL_STORES:{modifiers}" for modifiers in names]
        made = self.simulate(machine, "record", "-e", ",".join(names), "--", "/bin/cat", status=None,
                             env={"LIBPFM_FORCE_PMU": "skx", "HOME": str(self.folder)})
        return list(self.events(made).values()) if made.path.exists() else made.said

    def test_libpfm_names_and_their_modifiers(self):
        wanted = {"u": "4001 exclude_kernel freq", "u=1": "4001 exclude_kernel freq",
                  "k=1:u=0": "4001 exclude_user freq", "period=5003": "5003",
                  "u:period=77": "77 exclude_kernel", "freq=99:k": "99 exclude_user freq"}
        attrs = self.record_by_libpfm(*wanted)
        self.assert_has(attrs[0], "82d0")
        shown = r"(?<=sample_freq }: )\d+|exclude_user|exclude_kernel|\bfreq(?=: 1)"
        self.assertEqual([" ".join(re.findall(shown, attr)) for attr in attrs], [*wanted.values()])

    def test_libpfm_levels_are_not_given_up_or_emptied(self):
        self.assertIn("sampling the kernel needs 1",
                      self.record_by_libpfm("u=1:k=1", machine=m.skylake.but(capable=0)))
        self.assertIn("neither user nor kernel", self.record_by_libpfm("u=0"))

    def test_bad_events_are_explained(self):
        for event, words in {
            "cpu/mem-laods/": "no event or term 'mem-laods'", "cpu/mem-loads": "a slash must end",
            "gpu/x/": "no PMU 'gpu'", "cpu/umask=256/": "must fit in 8 bits",
            "cpu/event=x/": "needs a number", "cpu/mem-stores/z": "unknown modifier",
            "{cpu/mem-stores/": "no closing brace", "{}": "is empty", "nonsense": "no such event",
            "cpu/mem-loads/P": "in a group with an auxiliary event",
        }.items():
            with self.subTest(event):
                self.assertIn(words, self.refusal(m.sapphire_rapids, "-e", event))
        self.assertIn("give each PMU a group", self.refusal(
            m.alder_lake, "-e", "{cpu_core/mem-stores/,cpu_atom/mem-stores/}"))

    def test_an_event_chooses_its_source(self):
        made = self.record(m.coresight_board, "-e", "cs_etm/@tmc_etr0/")
        self.assertIn("with the etm source", made.said)
        self.assert_has(self.events(made)["cs_etm/@tmc_etr0/"], "config2 }: 0xa6509eae")

    def test_list(self):
        listed = self.simulate(m.alder_lake, "record", "-e", "list").out
        self.assertIn("cpu_atom/.../\n  events: cpu-cycles, mem-loads, mem-stores\n", listed)

    def test_registers_and_branches_where_asked(self):
        made = self.record(m.sapphire_rapids, "--user-regs", "-I", "-b")
        self.assertRegex(self.events(made)["cpu/mem-stores/P"], "BRANCH_STACK.*REGS_USER.*REGS_INTR")
        self.assert_finds_sharing(made)

    def test_stack_bytes_for_dwarf_call_graphs(self):
        made = self.record(m.sapphire_rapids, "--call-graph", "dwarf,500")
        self.assert_has(self.events(made)["cpu/mem-stores/P"], "sample_stack_user: 504",
                        "exclude_callchain_user: 1")
        self.assert_finds_sharing(made)

    def test_only_what_was_refused_is_given_up_and_it_is_said(self):
        made = self.record(m.zen4, "-b")
        self.assertIn("cannot record branch stacks", made.said)
        self.assertEqual(made.said.count("warning"), 1)
        made = self.record(m.linux_3_10, "-I")
        for words in ("--intr-regs", "monotonic clock", "which mappings are shared", "Physical"):
            self.assertIn(words, made.said)
        self.assert_has(self.events(made)["cpu/mem-stores/P"], "precise_ip: 2", "exclude_guest: 1")

    def test_an_ordinary_user_gets_user_code(self):
        for machine in (m.skylake, m.zen4, m.neoverse_v2):
            made = self.record(machine.but(capable=0))
            self.assertIn("Only user code was sampled", made.said)
            self.assertNotIn("timer", made.said)
            self.assert_finds_sharing(made)
        self.assertIn("sampling the kernel needs 1 or less",
                      self.refusal(m.skylake.but(capable=0), "--source", "pebs", "-k"))

    def test_an_ordinary_user_gets_call_chains(self):
        for machine, source in (m.skylake.but(kernel=612), "pebs"), (m.zen5, "ibs"):
            for levels in (), ("-u",):
                made = self.record(machine.but(capable=0), "-g", *levels)
                self.assertIn(f"with the {source} source", made.said)
                self.assertIn("CALLCHAIN", next(iter(self.events(made).values())))

    def test_auto_says_why_it_fell_back(self):
        made = self.record(m.zen3.but(capable=0))
        self.assertRegex(made.said, "using the timer source, not ibs: .*perf_event_paranoid is 2")


class Doctor(Simulated):
    def doctor(self, machine):
        found = json.loads(self.simulate(machine, "doctor", "--json").out)
        return found["auto"], {source["name"]: source for source in found["sources"]}

    def test_usable_sources(self):
        for machine, usable in [
            (m.skylake, "pebs timer pt"), (m.linux_3_10, "pebs timer"), (m.zen3, "ibs timer"),
            (m.zen4.but(kernel=514), "ibs timer"),  # as Red Hat's, with the newer driver
            (m.neoverse_v2, "spe timer"), (m.coresight_board, "timer etm"),
        ]:
            automatic, sources = self.doctor(machine)
            self.assertEqual([name for name in sources if sources[name]["usable"]], usable.split())
            self.assertEqual(automatic, usable.split()[0])

    def test_notes(self):
        self.assertIn("no HITM", self.doctor(m.zen3)[1]["ibs"]["notes"][0])
        self.assertEqual(self.doctor(m.zen4)[1]["ibs"]["notes"], [])
        self.assertIn("no PEBS records", self.doctor(m.skylake)[1]["pt"]["notes"][0])
        self.assertEqual(self.doctor(m.alder_lake_n)[1]["pt"]["notes"], [])

    def test_causes_and_fixes_are_those_of_record(self):
        meltdown = {"sys/devices/system/cpu/vulnerabilities/meltdown": "Mitigation: PTI"}
        for machine, source, cause, fix in [
            (m.skylake.but(files={}, virtual=True), "pebs", "has no PMU", "--source timer"),
            (m.skylake.but(files=m.pmu("cpu", 4, {}), virtual=True), "pebs", "hypervisor", "metal"),
            (m.skylake.but(capable=0, paranoid=3), "pebs", "paranoid is 3", "paranoid=2"),
            (m.skylake.but(capable=0, paranoid=3), "timer", "paranoid is 3", "CAP_SYS_ADMIN"),
            (m.skylake.but(only_perfmon=1, paranoid=3), "timer", "paranoid is 3", "CAP_SYS_ADMIN"),
            (m.skylake.but(seccomp=1, paranoid=3), "timer", "seccomp", "--cap-add SYS_ADMIN"),
            (m.skylake.but(seccomp=1), "timer", "seccomp", "--cap-add PERFMON"),
            (m.skylake, "ibs", "needs an AMD CPU", "--source pebs"),
            (m.zen3.but(capable=0), "ibs", "paranoid is 2", "paranoid=0"),
            (m.zen4.but(capable=0, kernel=608, files=m.amd()), "ibs", "is 2", "paranoid=1"),
            (m.zen3.but(kernel=515), "ibs", "no data address", "Linux 6.1"),
            (m.zen4.but(kernel=519), "ibs", "no data address", "Linux 6.1"),
            (m.zen4.but(kernel=600), "ibs", "no data address", "Linux 6.1"),
            (m.neoverse_n1.but(files=m.ARM_CORE, virtual=True), "spe", "hypervisor", "bare metal"),
            (m.neoverse_n1.but(files={**m.ARM_CORE, **meltdown}), "spe", "isolation", "kpti=off"),
            (m.neoverse_n1.but(files=m.ARM_CORE), "spe", "driver", "modprobe arm_spe_pmu"),
            (m.neoverse_n1, "etm", "no CoreSight", "modprobe"),
        ]:
            with self.subTest(source=source, cause=cause):
                found = self.doctor(machine)[1][source]
                self.assertIn(cause, found["reason"])
                self.assertIn(fix, found["fix"])
                self.assertEqual(self.refusal(machine, "--source", source),
                                 f"auxc2c: {found['reason']} {found['fix']}")


if __name__ == "__main__":
    main()
