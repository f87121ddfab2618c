"""How little evidence the timer needs for a finding, on ticks at planted places."""
import random

import harness
from disassembly import X86_REGISTERS
from mapped import symbols
from ticks import ATOMIC_AND_IDLE, IP_REGISTER, PID, needs_x86_assembler, recording_of

TICK_NS = 250_000
LINE = 0x7F0000001000
CODE = ATOMIC_AND_IDLE + """
    .type store, @function
store:       movq %rax, (%rdi)
after_store: ret
    .size store, . - store
    .type burst, @function
burst:       addq %rax, (%rdi)
in_burst:    nop
later_in_burst: jmp burst
    .size burst, . - burst
"""


@needs_x86_assembler
class Floors(harness.Case):
    def verdicts(self, place, offsets, order, ticks_each=2000, words=1):
        """Two busy threads, whose ticks hit the line in this order, spread over the run."""
        program, path = self.folder / "program", self.folder / "ticks.data"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", program, input=CODE)
        at = symbols(program)
        places = [place, "later_in_burst" if place == "in_burst" else place]
        hits = {((n + 1) * ticks_each // (len(order) + 1), "AB".index(name)): places[n // 2 % 2]
                for n, name in enumerate(order)}
        word = {hit: n // 2 % words for n, hit in enumerate(hits)}
        path.write_bytes(recording_of("x86-64", program, TICK_NS, [
            (PID + thread, (tick + 1) * TICK_NS + thread,
             {X86_REGISTERS["rdi"]: LINE + offsets[thread] + 8 * word.get((tick, thread), 0),
              IP_REGISTER["x86-64"]: at[hits.get((tick, thread), "in_idle")][0]})
            for tick in range(ticks_each) for thread in range(2)]))
        report = self.report = harness.report(path)
        self.assertTrue(report["conclusive"])
        return [finding["verdict"] for finding in report["findings"]]

    def test_a_few_ticks_on_bytes_of_their_own_are_false_sharing(self):
        for place in "after_atomic", "after_store":
            self.assertEqual(self.verdicts(place, (0, 8), "AB" * 5), ["false-sharing"])

    def test_a_small_fight_among_many_private_lines_is_the_same_for_any_number_of_jobs(self):
        program, path = self.folder / "program", self.folder / "ticks.data"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", program, input=CODE)
        ip, chance = symbols(program)["after_atomic"][0], random.Random(1)
        path.write_bytes(recording_of("x86-64", program, TICK_NS, [
            (PID + thread, (tick + 1) * TICK_NS + thread,
             {X86_REGISTERS["rdi"]: LINE + (8 * thread if tick % 100 == 0 else
                                            (thread + 1 << 30) + 64 * chance.randrange(9000)),
              IP_REGISTER["x86-64"]: ip})
            for tick in range(40000) for thread in range(2)]))
        reports = [harness.report(path, "-j", jobs) for jobs in (1, 2, 5)]
        finding, = reports[0]["findings"]
        self.assertEqual((finding["verdict"], finding["share"]), ("false-sharing", 0.01))
        self.assertEqual(reports[1:], reports[:2])

    def test_a_hand_over_is_no_finding_however_small(self):
        self.assertEqual(self.verdicts("after_atomic", (0, 8), "AAAAABBBBB"), [])
        self.assertEqual(self.report["below_floor"]["findings"], [])

    def test_what_lies_under_the_floor_is_kept_and_summed(self):
        self.assertEqual(self.verdicts("after_atomic", (0, 8), "ABABAB"), [])
        minor, = self.report["below_floor"]["findings"]
        self.assertEqual((minor["verdict"], minor["ticks"]), ("false-sharing", 6))
        self.assertAlmostEqual(self.report["below_floor"]["share"], 6 / 4000)
        self.assertRegex(harness.auxc2c("report", "-i", self.folder / "ticks.data").stdout,
                         r"--show-all\s+lists\s+1\s+minor")

    def test_the_same_bytes_are_true_sharing(self):
        for place in "after_atomic", "after_store":
            self.assertEqual(self.verdicts(place, (0, 0), "AB" * 8), ["true-sharing"])

    def test_plain_stores_that_do_not_stall_may_be_turns_under_a_lock(self):
        self.assertEqual(self.verdicts("in_burst", (0, 0), "AB" * 8), [])
        self.assertEqual([each["name"] for each in self.report["undecided"]], ["shared data in burst"])
        self.assertIn("undecided", [spot["what"] for spot in self.report["blind_spots"]])

    def test_a_stall_is_judged_by_all_ticks_of_an_instruction(self):
        """By chance, those on one word all land right behind the access."""
        self.assertEqual(self.verdicts("in_burst", (0, 0), "AB" * 12, words=2), [])
        self.assertEqual(len(self.report["undecided"]), 1)


if __name__ == "__main__":
    harness.main()
