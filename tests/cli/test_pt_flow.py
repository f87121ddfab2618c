"""The flow decoded from Intel PT is what ran, and each --itrace letter means what perf's does."""
import random

from harness import auxc2c, main, needs, run
from pt_traces import TIMED, PtCase, perf_script, script, truth, words

COMPLETE = {
    "plain": TIMED + "ptw fup_on_ptw psb_period=300 interrupt_period=3001",
    "timeless": "branch noretcomp ptw",
    "tsc_only": "branch tsc",
    "migrating": TIMED + "cyc cpus=3 migrate_period=4000",
    "events": TIMED + "pwr_evt event aside_period=5003 interrupt_period=3001",
    "pebs": TIMED + "pebs_period=50",
    "straddling": TIMED + "cyc buffer_size=37 straddles=1",
    "many_buffers": TIMED + "cyc cpus=2 buffer_size=500",
    "snapshots": TIMED + "psb_period=200 buffer_size=700 snapshot_size=1500",
    "in_samples": TIMED + "cpus=2 psb_period=200 buffer_size=704 snapshot_size=1504 in_samples=1",
    "overflow": TIMED + "overflow_period=5003 ptw",
    "loss": TIMED + "loss_period=9000",
    "many_jobs": TIMED + "cyc repeats=4 psb_period=1000",
}
OTHERS = {
    "no_flow": "tsc mtc ptw fup_on_ptw pebs_period=50",
    "sampled": TIMED + "cpus=1 sample_period=2500",
    "kernel": TIMED + "cpus=1 kernel=1 interrupt_period=301 psb_period=700",
    "gaps": TIMED + "psb_period=200 buffer_size=2000 snapshot_size=800",
}


class Flow(PtCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.traces = cls.record("pt_flow.c", COMPLETE | OTHERS)

    def test_the_flow_is_what_ran(self):
        for name in COMPLETE:
            path = self.traces[name]
            with self.subTest(name):
                lines = auxc2c("script", "-i", path, "--itrace=bi1i", "-F", "event,ip,addr").stdout
                rows = words(lines)
                self.assert_same([[row[1], row[3]] for row in rows if row[0] == "branches:u:"],
                                 [row[1:] for row in truth(path, "b")])
                self.assert_same([row[-1] for row in rows if row[0] == "instructions:u:"],
                                 [row[1] for row in truth(path, "i")])

    @needs("perf")
    def test_the_flow_is_what_perf_finds(self):
        for name in ("plain", "timeless", "migrating", "many_buffers"):
            for itrace, fields in (("b", "tid,ip,addr,flags,event"), ("i1i", "tid,ip,flags")):
                with self.subTest(name, itrace=itrace):
                    self.assert_same(script(self.traces[name], itrace, fields),
                                     perf_script(self.traces[name], itrace, fields))

    @needs("perf")
    def test_letters_mean_what_they_do_in_perf(self):
        for name, itrace, fields in (
            ("plain", "b", "time,ip"),
            ("plain", "i100i", "ip,period,event"),
            ("plain", "i0ns", "ip,period"),
            ("plain", "c", "ip,addr,flags"),
            ("plain", "r", "ip,addr,flags"),
            ("plain", "cr", "ip,addr,flags"),
            ("plain", "x", "ip,flags,event"),
            ("plain", "w", "time,ip,synth,event"),
            ("plain", "i500il4", "ip,brstack"),
            ("plain", "bs100", "ip,addr"),
            ("plain", "bZ", "tid,ip,addr"),
            ("plain", "bq", "ip,addr"),
            ("plain", "iq", "ip"),
            ("plain", "iqq", "ip"),
            ("events", "p", "synth,event"),
            ("overflow", "be", "ip,addr"),
            ("pebs", "o", "tid,time,ip,addr,event,period,weight"),
            ("no_flow", "ow", "tid,ip,event"),
            ("sampled", "L3", "ip,brstack"),
        ):
            with self.subTest(name, itrace=itrace):
                ours, theirs = (decode(self.traces[name], itrace, fields, "--ns")
                                for decode in (script, perf_script))
                if itrace == "p":  # one sleep's packets are reported in another order
                    ours, theirs = sorted(ours), sorted(theirs)
                if "brstack" in fields:  # newer perf adds a field for speculation
                    theirs = [[word.removesuffix("/-") for word in row] for row in theirs]
                if "e" in itrace:  # perf dates an overflow before the time that follows it
                    ours, theirs = ([row[-8:] for row in rows] for rows in (ours, theirs))
                self.assert_same(ours, theirs)

    @needs("perf")
    def test_call_chains_are_those_of_perf(self):
        for itrace in ("i100ig", "i100ig3"):
            # perf 6.1 lists offsets into the binary, and 6.12 addresses.
            ours, theirs = ([int(row[0], 16) % 4096
                             for row in decode(self.traces["plain"], itrace, "ip,sym")]
                            for decode in (script, perf_script))
            self.assert_same(ours, theirs)

    @needs("perf")
    def test_event_trace_is_that_of_perf(self):
        ours, theirs = ([row for row in decode(self.traces["events"], "I", "ip,synth,event")
                         if "via" not in row] for decode in (script, perf_script))
        self.assert_same(ours, theirs)

    def test_recorded_samples_get_call_chains(self):
        output = auxc2c("script", "-i", self.traces["sampled"], "--itrace=G1024", "-F", "ip,sym")
        chains = [chain.split() for chain in output.stdout.strip().split("\n\n")]
        self.assertGreater(len(chains), 10)
        self.assertTrue(all("main" in chain for chain in chains))
        self.assertIn("compute", chains[0])

    def test_periods_in_time_and_cycles(self):
        path = self.traces["plain"]
        times = [float(row[0].rstrip(":")) for row in script(path, "b", "time", "--ns")]
        microseconds = (times[-1] - times[0]) * 1e6
        for itrace in ("i2us", "i4000t", "y2us"):
            with self.subTest(itrace):
                self.assertAlmostEqual(len(script(path, itrace, "ip")), microseconds / 2, delta=3)
        cycles = sum(int(row[0]) for row in script(path, "y2us", "period"))
        self.assertAlmostEqual(cycles / 2000, microseconds, delta=0.1 * microseconds)

    def test_ipc_is_that_of_the_writer(self):
        counts = {}
        for itrace in ("i7i", "i7iA"):
            pairs = [row[-1].strip("()").split("/")
                     for row in script(self.traces["many_jobs"], itrace, "ip,ipc") if "IPC:" in row]
            instructions, cycles = (sum(int(pair[i]) for pair in pairs) for i in (0, 1))
            self.assertAlmostEqual(instructions / cycles, 0.25, delta=0.01)
            counts[itrace] = len(pairs)
        self.assertGreater(counts["i7iA"], counts["i7i"])

    def test_gaps_are_reported_unless_hidden(self):
        for name, text, flag in (("overflow", "Overflow", "o"), ("loss", "Lost", "l")):
            with self.subTest(name):
                errors = script(self.traces[name], "e", "ip")
                self.assertGreaterEqual(len(errors), 3)
                self.assertTrue(all(text in row for row in errors))
                self.assertEqual(script(self.traces[name], f"e-{flag}", "ip"), [])

    def test_snapshots_with_gaps_give_only_what_ran(self):
        ran = iter(truth(self.traces["gaps"], "i"))
        found = script(self.traces["gaps"], "i1ie", "tid,ip")
        self.assertGreater(len(found), 5000)
        self.assertTrue(all(row in ran for row in found))

    def test_payloads_and_pebs_addresses_are_what_ran(self):
        for name in ("plain", "timeless", "no_flow"):
            rows = script(self.traces[name], "w", "tid,ip,synth")
            self.assert_same([[row[0], row[-1], row[4][2:]] for row in rows],
                             truth(self.traces[name], "w"))
        for name in ("pebs", "no_flow"):
            rows = script(self.traces[name], "o", "tid,ip,addr")
            self.assert_same([[tid, ip, address] for tid, address, ip in rows],
                             truth(self.traces[name], "o"))

    def test_inferred_addresses_are_right(self):
        ran = iter(truth(self.traces["plain"], "m"))
        found = script(self.traces["plain"], "M", "tid,ip,addr")
        self.assertGreater(len(found), 1000)
        self.assertTrue(all([tid, ip, address] in ran for tid, address, ip in found))

    def test_an_unreadable_kernel_costs_no_user_code(self):
        path = self.traces["kernel"]
        self.assert_same(script(path, "i1i", "tid,ip"), truth(path, "i"))
        self.assertEqual(script(path, "M", "ip,addr"), script(self.traces["tsc_only"], "M", "ip,addr"))

    @needs("nm")
    def test_address_filters_end_the_flow_at_direct_calls(self):
        start, size = next(row[:2] for row in words(run("nm", "-S", self.folder / "pt_flow").stdout)
                           if row[-1] == "compute")
        settings = TIMED + f"noretcomp filter_start=0x{start} filter_size=0x{size}"
        path = self.record("pt_flow.c", {"filtered": settings}, "compute")["filtered"]
        self.assert_same(script(path, "i1i", "tid,ip"), truth(path, "i"))

    def test_the_thread_count_changes_nothing(self):
        arguments = (self.traces["many_jobs"], "bpM", "time,ip,addr,event", "--ns")
        self.assert_same(script(*arguments, "-j1"), script(*arguments, "-j4"))

    def test_a_trace_without_ptwrite_says_so(self):
        for name, has_none in (("pebs", True), ("tsc_only", True), ("no_flow", False)):
            with self.subTest(name):
                done = auxc2c("script", "-i", self.traces[name], "--itrace=M", "--ptwrite-addresses")
                self.assertEqual("holds no PTWRITE" in done.stderr, has_none, done.stderr)

    def test_the_log_holds_packets_and_errors(self):
        for itrace, name, expected in (("d", "plain", "PSBEND"), ("d+e", "overflow", "ERROR")):
            auxc2c("script", "-i", self.traces[name], f"--itrace={itrace}", cwd=self.folder)
            self.assertIn(expected, (self.folder / "intel_pt.log").read_text())
        self.assertIn("PSBEND", (self.folder / "intel_pt.log.old").read_text())

    def test_letters_of_other_traces_are_named(self):
        for letter in "fmtaT":
            done = auxc2c("script", "-i", self.traces["plain"], f"--itrace={letter}")
            self.assertIn(f"cannot supply '{letter}'", done.stderr)

    @needs("perf")
    def test_perf_reads_what_inject_wrote(self):
        injected = self.folder / "injected.data"
        auxc2c("inject", "--itrace=bw", "-i", self.traces["plain"], "-o", injected)
        ours = script(self.traces["plain"], "bw", "event,ip")
        theirs = run("perf", "script", "-f", "-i", injected, "-F", "event,ip").stdout
        self.assert_same([line.split() for line in theirs.splitlines()], ours)

    def test_a_missing_program_leaves_its_libraries_decoding(self):
        program, path = self.folder / "pt_flow", self.traces["timeless"]
        in_libraries = [row for row in script(path, "i1i", "ip,dso") if str(program) not in row[1]]
        program.rename(self.folder / "moved")
        self.addCleanup((self.folder / "moved").rename, program)
        done = auxc2c("script", "-i", path, "--itrace=i1i", "-F", "ip")
        self.assertEqual(done.stderr.count(str(program)), 1)
        self.assertGreater(len(done.stdout.split()), 0.8 * len(in_libraries))

    def test_damage_is_survived(self):
        generator = random.Random(1)
        for name in ("events", "pebs", "snapshots", "migrating") * 2:
            data = bytearray(self.traces[name].read_bytes())
            first, last = data.find(b"\x02\x82" * 8), data.rfind(b"\x02\x82" * 8)
            for _ in range(30):
                data[generator.randrange(first, last)] = generator.randrange(256)
            (self.folder / "damaged.data").write_bytes(data)
            done = auxc2c("script", "-i", self.folder / "damaged.data", "--itrace=cxwpoIeM",
                          status=None)
            self.assertIn(done.returncode, (0, 2), done.stderr)


if __name__ == "__main__":
    main()
