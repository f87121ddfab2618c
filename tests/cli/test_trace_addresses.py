"""Addresses from the registers of ticks, against those that stepped programs really used."""
from collections import Counter

from harness import (PROGRAMS, SHARED, Case, auxc2c, main, needs, needs_library, needs_shared,
                     report, run)
from pt_traces import TIMED, PtCase, script, truth
from traced_addresses import (build_for_coresight, build_for_pt, known_answer_faults, score,
                              step_into_coresight, step_into_pt)

TICKS = TIMED + "cpus=2 tick_period=10000 "
ROUNDS = 1000  # of traced_meter.c


class Checks(Case):
    def assert_recovers(self, path, least=0.9):
        found = score(path)
        self.assertEqual(found.wrong, [])
        self.assertGreater(found.contended, ROUNDS)
        self.assertGreaterEqual(found.contended_right, least * found.contended)

    def assert_names_the_meter(self, path, source, *options):
        found = report(path, *options)
        self.assertEqual(found["source"], source)
        self.assertEqual([finding["name"] for finding in found["findings"]
                          if finding["verdict"] == "false-sharing"], ["struct meter"])
        line = next(line for line in found["lines"] if line["verdict"] == "false-sharing")
        stores = Counter()
        for access in line["accesses"]:
            stores[access["field"].split(".")[-1].split("->")[-1]] += access["stores"]
        return found, +stores

    def check_sharing(self, source, build, step, settings, cases):
        """bench/addresses.py has every case at both levels."""
        for case, level, rounds in cases:
            with self.subTest(case + level):
                program, path = self.folder / level, self.folder / f"{case}{level}.data"
                build(SHARED / "workloads/sharing.c", level, program)
                step({path: settings}, [program, case, rounds])
                self.assert_recovers(path)
                self.assertEqual(known_answer_faults(path, case, source), [])


class IntelPt(PtCase, Checks):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = build_for_pt(PROGRAMS / "traced_meter.c", "-O2", cls.folder / "meter",
                                   "-fPIC", "-ftls-model=local-exec", "-Wl,--no-relax")
        rare = TIMED + "cpus=3 tick_period=13000 "  # one for each thread
        often = TIMED + "cpus=3 tick_period=500 "
        scenarios = {
            "plain": TICKS, "cycles": TICKS + "cyc", "precise": TICKS + "precise_ticks=1",
            "per_thread": TIMED + "tick_period=10000", "no_ticks": TIMED + "cpus=2",
            "kernel": TICKS + "kernel=1 interrupt_period=301",
            "moving": rare + "migrate_period=1999", "many_jobs": rare + "pebs_period=1",
            "in_trace": often + "pebs_period=99999 ticks_in_trace=1", "long": often + "repeats=30",
            "long_without_ticks": TIMED + "cpus=3 psb_period=1 repeats=5",
            "gaps": often + "migrate_period=1999 overflow_period=7001 loss_period=17001",
        }
        cls.traces = {name: cls.folder / f"{name}.data" for name in scenarios}
        step_into_pt({cls.traces[name]: text for name, text in scenarios.items()}, [cls.program])

    def test_every_kind_of_tick_gives_the_heap_and_its_counts(self):
        for name in "plain", "per_thread", "cycles", "kernel", "moving", "precise", "in_trace":
            with self.subTest(name):
                self.assert_recovers(self.traces[name], 0.99)
                found, stores = self.assert_names_the_meter(self.traces[name], "pt")
                self.assertEqual(stores, {"in": ROUNDS, "out": ROUNDS})
                self.assertEqual(found["share_basis"],
                                 "latency" if name == "cycles" else "accesses")

    def test_registers_cross_the_cuts_between_jobs_on_any_number_of_threads(self):
        path = self.traces["many_jobs"]
        self.assertGreater(path.stat().st_size, 1 << 20)
        listings = [script(path, "M", "tid,ip,addr,data_src", f"-j{threads}") for threads in (1, 5)]
        self.assert_same(*listings)
        # Each access comes as the hardware's record too, so a recovered one is there twice.
        meter = report(self.traces["plain"])["lines"][0]["address"][2:]
        self.assertEqual(sum(row[1] == meter for row in listings[0]), 2 * 2 * ROUNDS)

    def test_nothing_is_wrong_around_gaps(self):
        self.assert_recovers(self.traces["gaps"], 0.7)

    def test_thread_local_data_is_found(self):
        used, found = (Counter(row[2] for row in truth(self.traces["plain"], "s")),
                       Counter(row[0] for row in script(self.traces["plain"], "M", "addr")))
        counters = [address for address, count in used.items() if count >= ROUNDS]
        self.assertEqual(len(counters), 6)  # `in`, `out`, and two in each thread
        self.assertGreaterEqual(min(found[address] for address in counters), 2 * ROUNDS)

    @needs("objdump")
    def test_the_got_needs_no_tick_but_the_heap_does(self):
        self.assertRegex(run("objdump", "-R", self.program).stdout, "RELATIVE")
        found = score(self.traces["no_ticks"])
        self.assertEqual((found.wrong, found.contended_right), ([], 0))
        reads = Counter(row[0] for row in script(self.traces["no_ticks"], "M", "addr"))
        place = int(run("nm", self.program).stdout.split(" D step")[0].split()[-1], 16) % 4096
        self.assertIn(2 * ROUNDS, [count for address, count in reads.items()
                                   if int(address, 16) % 4096 == place])
        self.assertFalse(report(self.traces["no_ticks"])["conclusive"])

    def test_a_long_trace_is_followed_in_stretches(self):
        whole, stores = self.assert_names_the_meter(self.traces["long"], "pt", "--itrace=M")
        self.assertEqual(stores, {"in": 30 * ROUNDS, "out": 30 * ROUNDS})
        self.assertEqual(whole["warnings"], [])
        part, _ = self.assert_names_the_meter(self.traces["long"], "pt", "-j1")
        self.assertIn("--itrace=M follows all", part["warnings"][0])
        self.assertLess(2 * part["totals"]["samples"], whole["totals"]["samples"])
        findings = part["findings"] + whole["findings"]
        self.assertAlmostEqual(*(finding["share"] for finding in findings
                                 if finding["name"] == "struct meter"), delta=0.02)
        self.assertEqual(part, report(self.traces["long"], "-j5"))

    def test_without_ticks_a_register_that_is_set_once_needs_the_whole_trace(self):
        path = self.traces["long_without_ticks"]
        self.assertGreater(path.stat().st_size, 9 << 20)
        self.assertEqual(report(path)["warnings"], [])

    def test_without_ticks_a_part_is_enough_for_fixed_addresses(self):
        path = self.folder / "globals.data"
        program = build_for_pt(PROGRAMS / "two_counters.c", "-O2", self.folder / "globals",
                               "-fno-toplevel-reorder", "-DROUNDS=3000")
        step_into_pt({path: TIMED + "cpus=2 psb_period=1 repeats=4"}, [program])
        found = report(path)
        self.assertIn("--itrace=M follows all", found["warnings"][0])
        line = found["lines"][0]
        self.assertEqual(line["verdict"], "false-sharing")
        self.assertLessEqual({"produced", "consumed"}, {item["name"] for item in line["objects"]})

    def test_ticks_speak_alone_where_pointers_keep_changing(self):
        path = self.folder / "stored.data"
        step_into_pt({path: TIMED + "cpus=3 tick_period=100"}, [self.program, "stored"])
        self.assertEqual(score(path).wrong, [])
        found = report(path)
        self.assertEqual(found["source"], "timer")
        self.assertEqual(found["lines"][0]["verdict"], "false-sharing")

    def test_an_archive_keeps_the_pointers(self):
        archive = self.folder / "meter.tar.zst"
        auxc2c("archive", "-i", self.traces["long"], "-o", archive)
        self.assert_names_the_meter(archive, "pt", "--itrace=M")
        # In a part of the trace, so much less may follow that the ticks see more alone.
        self.assert_names_the_meter(archive, report(archive)["source"])

    @needs_shared
    def test_known_answers(self):
        self.check_sharing("pt", build_for_pt, step_into_pt, TICKS,
                           [("heap", "-O0", 600), ("neighbour", "-O2", 300)])


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@needs_library("OpenCSD")
class CoreSight(Checks):
    def test_ticks_give_the_heap(self):
        program = build_for_coresight(PROGRAMS / "traced_meter.c", "-O2", self.folder / "meter")
        traces = {self.folder / "plain.data": "ticks=4000 no-stack",
                  self.folder / "moving.data": "ticks=4000 moving raw cycles"}
        step_into_coresight(traces, [program])
        for path, layout in traces.items():
            with self.subTest(layout):
                self.assert_recovers(path, 0.99)
                _, stores = self.assert_names_the_meter(path, "etm")
                self.assertEqual(stores, {"in": ROUNDS, "out": ROUNDS})

    @needs_shared
    def test_known_answers(self):
        self.check_sharing("etm", build_for_coresight, step_into_coresight, "ticks=10000",
                           [("heap", "-O2", 500), ("neighbour", "-O0", 120)])


if __name__ == "__main__":
    main()
