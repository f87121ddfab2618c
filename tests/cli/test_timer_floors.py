"""How little evidence the timer needs for a finding, on ticks at planted places."""
import platform
import unittest

import harness
from disassembly import X86_REGISTERS
from mapped import symbols
from ticks import IP_REGISTER, PID, recording_of

TICK_NS = 250_000
LINE = 0x7F0000001000
CODE = """
    .globl _start
    .type _start, @function
_start:      lock incq (%rdi)
after_atomic: ret
    .size _start, . - _start
    .type store, @function
store:       movq %rax, (%rdi)
after_store: ret
    .size store, . - store
    .type idle, @function
idle:        nop
in_idle:     jmp idle
    .size idle, . - idle
"""


@harness.needs("cc", "readelf")
@unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 assembler")
class Floors(harness.Case):
    def verdicts(self, place, offsets, order, ticks_each=2000):
        """Two busy threads, whose ticks hit the line in this order, spread over the run."""
        program, path = self.folder / "program", self.folder / "ticks.data"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", program, input=CODE)
        at = symbols(program)
        hits = {((n + 1) * ticks_each // (len(order) + 1), "AB".index(name))
                for n, name in enumerate(order)}
        path.write_bytes(recording_of("x86-64", program, TICK_NS, [
            (PID + thread, (tick + 1) * TICK_NS + thread,
             {X86_REGISTERS["rdi"]: LINE + offsets[thread],
              IP_REGISTER["x86-64"]: at[place if (tick, thread) in hits else "in_idle"][0]})
            for tick in range(ticks_each) for thread in range(2)]))
        report = harness.report(path)
        self.assertTrue(report["conclusive"])
        return [finding["verdict"] for finding in report["findings"]]

    def test_atomics_on_bytes_of_their_own_need_few_ticks(self):
        self.assertEqual(self.verdicts("after_atomic", (0, 8), "ABABA"), ["false-sharing"])
        self.assertEqual(self.verdicts("after_atomic", (0, 8), "ABAB"), [])

    def test_a_hand_over_is_no_finding_however_small(self):
        self.assertEqual(self.verdicts("after_atomic", (0, 8), "AAAAABBBBB"), [])

    def test_shared_atomics_need_less_in_a_long_run(self):
        self.assertEqual(self.verdicts("after_atomic", (0, 0), "AB" * 16, 7000), ["true-sharing"])
        self.assertEqual(self.verdicts("after_store", (0, 8), "AB" * 16, 7000), [])
        self.assertRegex(harness.auxc2c("report", "-i", self.folder / "ticks.data").stdout,
                         r"--show-all\s+lists\s+1\s+minor")

    def test_the_rest_needs_half_a_percent(self):
        for place, offsets, verdict in [("after_atomic", (0, 0), "true-sharing"),
                                        ("after_store", (0, 8), "false-sharing")]:
            with self.subTest(verdict):
                self.assertEqual(self.verdicts(place, offsets, "AB" * 9), [])
                self.assertEqual(self.verdicts(place, offsets, "AB" * 11), [verdict])


if __name__ == "__main__":
    harness.main()
