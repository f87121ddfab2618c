"""The analyzer, on recordings with planted answers."""
import harness
from planted import BACKGROUND, LINE, MEMORY, SECOND, THREADS, PlantedCase, side

FALSE = side(0, LINE) + side(1, LINE + 8)
# Zen 3 reports no HITM, so on it the same scenarios test inference.
SOURCES = {"pebs": "measured", "ibs-zen4": "measured", "spe": "measured", "spe-v2": "measured",
           "ibs-zen3": "inferred"}


class Verdicts(PlantedCase):
    def test_every_source_tells_the_kinds_of_sharing_apart(self):
        scenarios = {
            "false-sharing": FALSE,
            "true-sharing": side(0, LINE) + side(1, LINE),
            "mixed": FALSE + side(0, LINE + 16) + side(1, LINE + 16),
        }
        for source, evidence in SOURCES.items():
            for verdict, scenario in scenarios.items():
                with self.subTest(source=source, verdict=verdict):
                    report = self.analyse(scenario, source=source)
                    self.assertEqual([(line["address"], line["verdict"]) for line in report["lines"]],
                                     [(hex(LINE), verdict)])
                    self.assertEqual(report["findings"][0]["verdict"], verdict)
                    self.assertEqual(report["findings"][0]["confidence"], "high")
                    self.assertEqual(report["evidence"], evidence)

    def test_what_is_not_contention(self):
        def uses(thread, cpu, offset, time=SECOND, count=100, step=100000):
            who = (f"tid={1000 + thread} cpu={cpu} addr={LINE + offset:#x} time={time} "
                   f"count={count} step={step}")
            return f"load {who}\nstore {who}\n"

        def arrival(thread, cpu, time):
            return f"load tid={1000 + thread} cpu={cpu} addr={LINE:#x} time={time - 1} from=hitm\n"

        turns = "".join(arrival(turn % 2, turn % 2, SECOND + turn * 10**7) +
                        uses(turn % 2, turn % 2, turn % 2 * 8, SECOND + turn * 10**7, 50)
                        for turn in range(40))
        scenarios = {
            "only read": f"load tid=1000 cpu=0 addr={LINE:#x} count=200 from=llc\n"
                         f"load tid=1001 cpu=1 addr={LINE + 8:#x} count=200 from=llc\n",
            "handed over": uses(0, 0, 0) + arrival(1, 1, 2 * SECOND) + uses(1, 1, 8, 2 * SECOND),
            "used in many turns": turns,
            "carried by one thread": uses(0, 0, 0) + arrival(0, 1, 2 * SECOND) +
                                     uses(0, 1, 8, 2 * SECOND),
            "threads on one CPU": uses(0, 2, 0) + uses(1, 2, 8),
        }
        for source in SOURCES:
            for name, scenario in scenarios.items():
                with self.subTest(source=source, scenario=name):
                    report = self.analyse(BACKGROUND + scenario, source=source)
                    self.assertEqual(report["lines"], [])
                    self.assertTrue(report["conclusive"])

    def test_snoops_do_not_make_a_conflict_where_there_is_none(self):
        later = f"time={2 * SECOND}"
        scenarios = {
            "long turns": side(0, LINE) + side(1, LINE + 8, later),
            "carried by one thread": side(0, LINE) + side(0, LINE + 8, f"cpu=1 {later}"),
            "threads on one CPU": side(0, LINE) + side(1, LINE + 8, "cpu=0"),
        }
        shared = THREADS + f"map start={LINE:#x} path=/dev/shm/ring inode=7 shared=1\n"
        for name, scenario in scenarios.items():
            with self.subTest(name):
                self.assertEqual(self.verdicts(BACKGROUND + scenario), [])
                # There, the rival may be a process that was not recorded.
                self.assertEqual(self.verdicts(BACKGROUND + scenario, start=shared), ["unclear"])

    def test_short_bursts_are_a_fight(self):
        bursts = "".join(side(turn % 4, LINE + turn % 4 * 8, f"time={SECOND + turn * 10**5} step=10000", 8)
                         for turn in range(40))
        self.assertEqual(self.verdicts(bursts, source="ibs-zen3"), ["false-sharing"])

    def test_the_order_within_a_turn_hides_no_true_sharing(self):
        def writes(thread, offset, place):
            return (f"store tid={1000 + thread} cpu={thread} addr={LINE + offset:#x} from=llc count=99 "
                    f"time={SECOND + place * 1000}\n")

        self.assertEqual(self.verdicts(writes(0, 0, 0) + writes(0, 8, 1) + writes(1, 0, 2) + writes(1, 16, 3)),
                         ["mixed"])

    def test_a_reader_without_snoops_counts_unless_other_lines_have_them(self):
        quiet = (f"store tid=1002 cpu=2 addr={LINE + 128:#x} from=llc count=99\n"
                 f"load tid=1003 cpu=3 addr={LINE + 136:#x} from=llc count=99\n")
        self.assertEqual(self.verdicts(quiet), ["false-sharing"])
        self.assertEqual([line["address"] for line in self.analyse(quiet + FALSE)["lines"]], [hex(LINE)])

    def test_cold_lines_on_which_threads_meet_by_chance(self):
        each = "stride=64 count=3000"
        for level in "l1", "dram":
            scenario = (f"store tid=1000 cpu=0 addr={LINE:#x} {each}\n"
                        f"load tid=1001 cpu=1 addr={LINE + 8:#x} time={SECOND + 500} from={level} {each}\n")
            self.assertEqual(self.verdicts(scenario, source="ibs-zen3"), [])

    def test_spe_threads_without_sideband_belong_to_the_only_process(self):
        self.assertEqual(self.verdicts(FALSE, source="spe", start="process\n" + MEMORY), ["false-sharing"])

    def test_one_side_is_unclear_and_keeps_its_rank(self):
        lone = f"load tid=1002 cpu=2 addr={LINE + 128:#x} from=hitm count=1000\n"
        self.assertEqual(self.verdicts(FALSE + lone), ["unclear", "false-sharing"])

    def test_clean_peer_snoops_are_not_contention(self):
        readers = "".join(f"load tid={1000 + t} cpu={t} addr={LINE:#x} from=hitm count=99\n"
                          for t in range(3))
        self.assertEqual(self.verdicts(BACKGROUND + readers, source="spe"), [])

    def test_a_locked_load_writes_but_counts_as_a_load(self):
        report = self.analyse("".join(
            f"load tid={1000 + t} cpu={t} addr={LINE + 8 * t:#x} from=hitm locked=1 count=50\n"
            for t in range(2)))
        line = report["lines"][0]
        self.assertEqual((line["verdict"], line["loads"], line["stores"]), ("false-sharing", 100, 0))

    def test_stores_alone_are_enough(self):
        report = self.analyse("".join(
            f"store tid={1000 + t} cpu={t} addr={LINE + 8 * t:#x} from=llc count=99\n"
            for t in range(2)))
        self.assertEqual(report["findings"][0]["verdict"], "false-sharing")
        self.assertEqual(report["evidence"], "inferred")

    def test_cost_ranks_rather_than_count(self):
        rare = side(0, LINE + 64, "latency=900", 30) + side(1, LINE + 72, "latency=900", 30)
        lines = self.analyse(FALSE + rare)["lines"]
        self.assertEqual([line["address"] for line in lines], [hex(LINE + 64), hex(LINE)])
        self.assertAlmostEqual(sum(line["share"] for line in lines), 1, 3)

    def test_accesses_carry_their_threads_cpus_nodes_and_latency(self):
        scenario = side(0, LINE, "latency=300") + side(1, LINE + 8, "cpu=9 latency=500")
        accesses = self.analyse(scenario, machine="nodes=2")["lines"][0]["accesses"]
        keys = "offset", "tids", "cpus", "nodes", "mean_latency", "loads", "stores"
        self.assertEqual([[access[key] for key in keys] for access in accesses],
                         [[0, [1000], [0], [0], 300, 100, 100], [8, [1001], [9], [1], 500, 100, 100]])

    def test_hyperthreads_are_marked(self):
        def marked(smt):
            findings = [self.analyse(side(0, LINE) + side(1, LINE + 8, f"cpu={cpu}"),
                                     machine=f"cpus=4 smt={smt}")["findings"][0] for cpu in (1, 2, 3)]
            return sum(finding["only_hyperthreads"] for finding in findings)

        self.assertEqual((marked(2), marked(1)), (1, 0))


class Identity(PlantedCase):
    def test_line_size_comes_from_the_recording_or_the_user(self):
        apart = side(0, LINE) + side(1, LINE + 64)
        self.assertEqual(self.verdicts(apart, source="ibs-zen3"), [])
        self.assertEqual(self.verdicts(apart, source="ibs-zen3", machine="line=128"), ["false-sharing"])
        for option in "--double-cl", "--line-size=128":
            self.assertEqual(self.verdicts(apart, option, source="ibs-zen3"), ["false-sharing"])

    def test_neighbouring_lines_are_a_hint(self):
        report = self.analyse(side(0, LINE) + side(1, LINE + 64), source="ibs-zen3")
        self.assertEqual([hint["kind"] for hint in report["hints"]], ["adjacent-lines"])
        report = self.analyse(side(0, LINE + 64) + side(1, LINE + 128), source="ibs-zen3")
        self.assertEqual(report["hints"], [])

    def test_processes_meet_only_in_shared_memory(self):
        def two_processes(shared, second_address, start):
            kind = f"path=/dev/shm/ring inode=7 shared={shared}"
            scenario = (f"process\nmap start={LINE:#x} {kind}\n{start.format(kind=kind)}" +
                        side(0, LINE) + side(1000, second_address + 8, "pid=2000 cpu=1"))
            return self.verdicts(scenario, source="ibs-zen3", start="")

        elsewhere = "process pid=2000\nmap pid=2000 start=0x500000 {kind}\n"
        forked = "process pid=2000 parent=1000 time=5\n"
        self.assertEqual(two_processes(1, 0x500000, elsewhere), ["false-sharing"])
        self.assertEqual(two_processes(0, 0x500000, elsewhere), [])
        self.assertEqual(two_processes(1, LINE, forked), ["false-sharing"])
        self.assertEqual(two_processes(0, LINE, forked), [])

    def test_exec_starts_a_new_memory(self):
        later = f"time={3 * SECOND}"
        scenario = (FALSE + f"exec time={2 * SECOND}\n" + MEMORY.replace("\n", f" time={2 * SECOND + 1}\n") +
                    side(0, LINE, later, 50) + side(1, LINE, later, 50))
        self.assertEqual(self.verdicts(scenario), ["false-sharing", "true-sharing"])

    def test_kernel_and_user_meet_on_a_user_line(self):
        kernel = side(1, LINE + 8, "kernel=1 ip=0xffffffff81000000")
        self.assertEqual(self.verdicts(side(0, LINE) + kernel), ["false-sharing"])

    def test_filters(self):
        scenario = FALSE + side(2, LINE + 64, f"time={5 * SECOND}") + side(3, LINE + 64, f"time={5 * SECOND}")
        self.assertEqual(self.verdicts(scenario, "--tid", "1002-1003"), ["true-sharing"])
        self.assertEqual(self.verdicts(scenario, "--cpu", "0,1"), ["false-sharing"])
        self.assertEqual(self.verdicts(scenario, "--time", "4,6"), ["true-sharing"])
        self.assertFalse(self.analyse(scenario, "--pid", "7")["conclusive"])

    def test_blind_recordings_say_so(self):
        one_cpu = side(0, LINE) + side(1, LINE + 8, "cpu=0")
        loads = "".join(f"load tid={1000 + t} cpu={t} addr={LINE:#x} count=99\n" for t in range(2))
        for cause, scenario in ("one CPU", one_cpu), ("too short", side(0, LINE, count=5)), \
                               ("one thread", side(0, LINE)), ("No stores", loads):
            report = self.analyse(scenario, source="ibs-zen3")
            self.assertFalse(report["conclusive"])
            self.assertIn(cause, report["why_inconclusive"])

    def test_the_number_of_threads_changes_nothing(self):
        scenario = "".join(side(t, LINE + 8 * t + 64 * (t % 2), f"step={997 + t}", 12000) for t in range(4))
        for source in "pebs", "spe", "ibs-zen3":
            path = self.plant(scenario + BACKGROUND, source=source)
            texts = {harness.auxc2c("report", "--json", "-i", path, "-j", jobs).stdout for jobs in (1, 2, 7)}
            self.assertEqual(len(texts), 1)
            self.assertIn("false-sharing", texts.pop())

    def test_a_brief_fight_in_a_long_recording_is_not_missed(self):
        # Long enough to be glanced at first, which sees the steady line and misses the brief one.
        steady = side(0, LINE, "step=1000", 60000) + side(1, LINE + 8, "step=1000", 60000)
        when = f"step=10 time={SECOND + 31_000_000} latency=4000"
        brief = side(2, LINE + 4096, when, 100) + side(3, LINE + 4096, when, 100)
        for source in "pebs", "ibs-zen3":
            for scenario, expected in (steady, [120000]), (steady + brief, [120000, 200]):
                lines = self.analyse(scenario, source=source)["lines"]
                self.assertEqual([line["loads"] for line in lines], expected)


class Findings(PlantedCase):
    def finding(self, scenario_of, **how):
        elf, symbols = self.layouts()
        report = self.analyse(elf + scenario_of(symbols), **how)
        self.lines = report["lines"]
        self.count = len(report["findings"])
        return report["findings"][0]

    def test_fields_of_a_struct(self):
        finding = self.finding(lambda at: side(0, at["tally"]) + side(1, at["tally"] + 8))
        self.assertEqual(finding["name"], "tally")
        self.assertEqual([(a["field"], a["size"]) for a in self.lines[0]["accesses"]],
                         [("tally.rx", 8), ("tally.tx", 8)])
        self.assertIn("from 16 to 128 bytes", finding["advice"])
        self.assertEqual(finding["advice_details"]["code"],
                         "struct tally {\n    long rx;\n    _Alignas(64) long tx;\n};")
        self.assertEqual((finding["advice_details"]["extra_bytes"], finding["advice_details"]["removed_share"]), (112, 1))

    def test_an_instruction_that_reaches_elsewhere_gives_no_size(self):
        finding = self.finding(lambda at: "".join(
            side(t, at["narrow"] + 4 * t, f"ip={at['saves_registers']:#x}") for t in range(2)))
        self.assertEqual(finding["verdict"], "false-sharing")
        self.assertEqual({access["size"] for access in self.lines[0]["accesses"]}, {4})

    def test_a_read_only_field_is_parted_from_each_writer(self):
        finding = self.finding(lambda at: f"load tid=1002 cpu=2 addr={at['settings']:#x} from=hitm count=100\n" +
                               side(0, at["settings"] + 8) + side(1, at["settings"] + 32))
        self.assertEqual(finding["advice_details"]["code"].count("_Alignas(64)"), 2)
        self.assertEqual(finding["advice_details"]["extra_bytes"], 192 - 40)

    def test_padding_leaves_the_true_part_of_mixed_sharing(self):
        finding = self.finding(lambda at: side(0, at["tally"]) + side(1, at["tally"]) + side(2, at["tally"] + 8))
        self.assertEqual(finding["verdict"], "mixed")
        # The third thread's misses go, and those of the other two stay.
        self.assertAlmostEqual(finding["advice_details"]["removed_share"], 1 / 3, delta=0.05)
        self.assertIn("True sharing remains in tally.rx", finding["advice"])

    def test_fields_that_every_thread_updates_together_are_truly_shared(self):
        def both(at):
            return "".join(side(t, at["tally"] + 8 * k, f"ip={at['update_both'] + 4 + k:#x}")
                           for t in range(2) for k in range(2))

        self.assertEqual(self.finding(both)["verdict"], "true-sharing")

    def test_the_words_of_one_lock_are_one_thing(self):
        finding = self.finding(lambda at: side(0, at["pool"] + 8) + side(1, at["pool"] + 16))
        self.assertEqual((finding["name"], finding["verdict"]), ("pool.shards", "true-sharing"))
        self.assertEqual(self.lines[0]["accesses"][1]["field"], "pool.shards[0].lock")

    def test_an_array_is_one_finding_with_its_stride(self):
        finding = self.finding(lambda at: "".join(
            side(t, at["per_thread"] + 64 * line + 8 * t) for line in range(8) for t in range(2)))
        self.assertEqual((finding["name"], finding["stride"], len(finding["lines"]), self.count),
                         ("per_thread", 8, 8, 1))
        self.assertIn("one contiguous range of per_thread", finding["advice"])

    def test_cost_spread_over_ten_thousand_lines_is_the_top_finding(self):
        def thin(at):
            each = "stride=64 count=10000"
            return (f"load tid=1000 cpu=0 addr={at['nodes']:#x} from=hitm {each}\n"
                    f"store tid=1001 cpu=1 addr={at['nodes'] + 8:#x} time={SECOND - 500} {each}\n"
                    "load tid=1002 cpu=2 addr=0x7f0001000000 stride=64 count=20000 latency=900 from=dram\n" +
                    side(2, at["tally"], count=1000) + side(3, at["tally"] + 8, count=1000))

        for source in "pebs", "ibs-zen3":
            finding = self.finding(thin, source=source)
            self.assertEqual((finding["name"], finding["verdict"], len(finding["lines"]), self.count),
                             ("nodes", "false-sharing", 10000, 2))
            self.assertEqual({field["name"] for field in finding["fields"]}, {"nodes[].key", "nodes[].visits"})
            self.assertIn("struct node", finding["advice"])
            self.assertAlmostEqual(finding["share"], 0.1, delta=0.06)

    def test_every_field_is_listed(self):
        many = "".join(side(t % 2, LINE + t, count=20) for t in range(100))
        self.assertEqual(len(self.analyse(many, machine="line=128")["findings"][0]["fields"]), 100)

    def test_a_buffer_passed_back_and_forth_is_not_thin_contention(self):
        elf, at = self.layouts()
        passes = "".join(
            f"store tid={1000 + turn % 2} cpu={turn % 2} addr={at['nodes']:#x} stride=64 count=4000 "
            f"step=10000 time={SECOND + turn * 20_000_000}\n" for turn in range(12))
        self.assertEqual(self.verdicts(elf + passes, source="ibs-zen3", start=THREADS), [])


if __name__ == "__main__":
    harness.main()
