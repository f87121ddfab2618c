"""Proposals compile, are as large as promised, and do not set up the next finding."""
import re

import harness
from planted import BACKGROUND, LINE, SECOND, THREADS, PlantedCase, side


@harness.needs_native
class Proposals(PlantedCase):
    def report(self, program, scenario_of, **how):
        rows = (line.split() for line in harness.run("nm", program).stdout.splitlines())
        symbols = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
        return self.analyse(f"elf path={program}\n" + scenario_of(symbols), **how)

    def advice(self, program, symbol, *offsets):
        """The text, code and new size for threads that each update one offset of a variable."""
        finding = self.report(program, lambda at: "".join(
            side(thread, at[symbol] + offset) for thread, offset in enumerate(offsets)))["findings"][0]
        size = re.search(r"to (\d+) bytes", finding["advice"])
        return finding["advice"], finding["advice_details"]["code"], size and int(size[1])

    def test_bit_fields_and_anonymous_members_compile(self):
        _, code, size = self.advice(self.compile("proposals.c", "-no-pie"), "link", 0, 4)
        harness.run("cc", "-fsyntax-only", "-xc", "-", input=f"""{code}
            _Static_assert(sizeof(struct link) == {size}, "");
            int use(struct link *l) {{ return l->ports[1].remote + l->code; }}""")
        self.assertRegex(code, r"(?s)rx_count.*char :0; long long :32.*char :0.*tx_busy")

    def test_a_member_from_a_quiet_line_is_not_put_beside_a_written_one(self):
        _, code, size = self.advice(self.compile("proposals.c", "-no-pie"), "late", 48, 56)
        self.assertNotIn("_Alignas", code)
        self.assertEqual(size, 24 + 64)

    def test_locks_are_not_to_be_kept_in_locals(self):
        text, code, _ = self.advice(self.compile("proposals.c", "-no-pie"), "locks", 0, 4)
        self.assertNotIn("local", text)
        self.assertIn("pthread_spinlock_t locks[4][16];", code)

    def test_rows_are_padded_if_each_thread_has_its_own(self):
        program = self.compile("proposals.c", "-no-pie")
        self.assertIn("int histogram[2][4 + 16];", self.advice(program, "histogram", 4, 24)[1])
        self.assertIn("int histogram[2][4][16];", self.advice(program, "histogram", 0, 4, 24)[1])

    def test_padding_is_not_proposed_for_elements_that_all_threads_write(self):
        finding = self.report(self.compile("proposals.c", "-no-pie"), lambda at: "".join(
            f"store tid={1000 + thread} cpu={thread} addr={at['histogram'] + 4 * (turn * (thread + 1) % 3)} "
            f"time={SECOND + 1000 * (2 * turn + thread)}\n" for turn in range(300) for thread in range(2)),
            source="ibs-zen3")["findings"][0]
        self.assertEqual((finding["verdict"], finding["advice_details"]["code"]), ("true-sharing", None))

    def test_a_queue_s_slots_are_shared_although_samples_meet_on_neighbours(self):
        def finding(slot_read):
            return self.report(self.compile("proposals.c", "-no-pie"), lambda at: "".join(
                f"store tid=1000 cpu=0 addr={at['queue'] + 8 * (turn % 4)} time={SECOND + 2000 * turn}\n"
                f"load tid=1001 cpu=1 addr={at['queue'] + 8 * slot_read(turn)} from=hitm "
                f"time={SECOND + 2000 * turn + 1000}\n" for turn in range(300)))["findings"][0]

        consumed = finding(lambda turn: (turn - 2) % 4)
        self.assertEqual((consumed["verdict"], consumed["advice_details"]["code"]), ("true-sharing", None))
        self.assertEqual(finding(lambda turn: 4 + turn % 4)["verdict"], "false-sharing")

    def test_an_array_gives_one_hint(self):
        report = self.report(self.compile("proposals.c", "-no-pie"), lambda at: "".join(
            side(thread, at["padded"] + 64 * thread) for thread in range(4)), source="ibs-zen3")
        self.assertEqual([hint["name"] for hint in report["hints"]], ["padded[].count"])

    def test_neighbours_that_only_luck_keeps_apart_are_a_hint(self):
        def kinds(symbol, first, second):
            report = self.report(self.compile("proposals.c", "-no-pie"), lambda at: side(
                0, at[symbol] + first) + side(1, at[symbol] + second), source="ibs-zen3")
            self.assertEqual(report["findings"], [])
            return [hint["kind"] for hint in report["hints"]]

        # Across the middle of a 128-byte pair and across its end; then too far apart for luck.
        self.assertEqual(kinds("lucky", 56, 64), ["latent-sharing"])
        self.assertEqual(kinds("lucky", 120, 128), ["latent-sharing"])
        self.assertEqual(kinds("lucky", 64, 128), [])
        self.assertEqual(kinds("padded", 0, 64), ["adjacent-lines"])

    def test_an_unclear_finding_says_what_the_recording_lacked(self):
        def advice(scenario):
            finding, = self.analyse(BACKGROUND + scenario)["findings"]
            self.assertEqual((finding["verdict"], finding["advice_details"]["code"]), ("unclear", None))
            return finding["advice"]

        loads = [f"load tid={1000 + t} cpu={t} addr={LINE + 8 * t:#x} from=hitm count=50\n" for t in (0, 1)]
        self.assertIn("only one thread was sampled", advice(loads[0]))
        self.assertIn("none of the writes was sampled", advice("".join(loads)))

    @harness.needs("c++")
    def test_a_template_with_virtual_functions(self):
        _, code, _ = self.advice(self.compile("proposals.cpp", "-no-pie", name="classes"), "queue", 8, 16)
        self.assertRegex(code, r"head;\s+long long :64.*\s+std::atomic<unsigned long> tail;")
        harness.run("c++", "-fsyntax-only", "-xc++", "-",
                    input="#include <atomic>\n" + code.replace("/* as before */", "class Count"))

    @harness.needs("rustc")
    def test_rust(self):
        program = self.folder / "stats"
        harness.run("rustc", "-g", "-Crelocation-model=static", harness.PROGRAMS / "proposals.rs", "-o", program)
        _, code, size = self.advice(program, "STATS", 0, 8)
        harness.run("rustc", "--crate-type=lib", "--emit=metadata", "--out-dir", self.folder, "-", input=f"""
            use std::sync::atomic::AtomicUsize;
            {code}
            const _: () = assert!(std::mem::size_of::<Stats>() == {size});""")


class Descriptions(PlantedCase):
    def test_malloc_memory_is_heap_without_the_tracker(self):
        def kind(start):
            maps = ("map start=0x555500000000 length=0x2000 path=/bin/app inode=5\n"
                    "map start=0x555500002000 length=0x1000\n"
                    f"map start={start:#x} length=0x1000\n")
            report = self.analyse(side(0, start) + side(1, start + 8), start=THREADS + maps)
            return report["lines"][0]["objects"][0]["kind"]

        bss, first_break, arena, other = 0x555500002000, 0x555501234000, 0x7F0004000000, 0x7F0004100000
        self.assertEqual([kind(start) for start in (bss, first_break, arena, other)],
                         ["mapping", "heap", "heap", "mapping"])

    def test_bytes_that_all_write_are_shared_even_if_no_two_samples_met_there(self):
        scenario = side(0, LINE, count=50) + side(1, LINE, count=50) + "".join(
            f"store tid={1000 + thread} cpu={thread} addr={LINE + 8:#x} count=2 step=1000000 "
            f"time={1_000_050_000 + thread * 2_000_000}\n" for thread in range(2))
        self.assertIn("+0x8", self.analyse(scenario)["findings"][0]["advice"])


if __name__ == "__main__":
    harness.main()
