"""Whatever part of a recording is hidden, a finding in it never lets the gate pass."""
import json
import random
import shutil
import struct

import harness
from disassembly import X86_REGISTERS
from mapped import symbols
from ticks import ATOMIC_AND_IDLE, IP_REGISTER, PID, needs_x86_assembler, record, recording_of

TICK_NS = 250_000
TICKS = 2000
LINE = 0x7F0000001000
LIBRARY = 0x10000000


@needs_x86_assembler
class Hidden(harness.Case):
    """Two processes fight over shared memory, in a library, for a fifth of the run."""

    def setUp(self):
        self.program, self.library = self.folder / "program", self.folder / "library.so"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", self.program,
                    input=ATOMIC_AND_IDLE)
        self.at = {name: place[0] for name, place in symbols(self.program).items()}

    def write(self, name, fight, lost=range(0), mapped=True, present=True, together=True):
        self.library.unlink(missing_ok=True)
        if present:
            shutil.copy(self.program, self.library)
        registers = {X86_REGISTERS["rdi"]: 0, IP_REGISTER["x86-64"]: self.at["in_idle"]}
        parts = [recording_of("x86-64", self.program, TICK_NS, [(PID, 1, registers)]),
                 record(1, 2, struct.pack("<IIQQQ", PID, PID, LIBRARY + 0x401000, 4096, 4096) +
                        bytes(self.library) + b"\0")]
        if mapped:
            parts.append(record(10, 0x2002, struct.pack(
                "<IIQQQIIQQII", PID, PID, LINE, 4096, 0, 0, 5, 7, 0, 3, 1) + b"/dev/shm/ring\0"))
        parts.append(record(7, 0, struct.pack("<IIIIQ", PID + 1, PID, PID + 1, PID, 2)))
        for tick in range(TICKS):
            if lost and tick == lost.start:
                parts.append(record(2, 0, struct.pack("<QQ", 1, 2 * len(lost))))
            for side in range(0 if tick in lost else 2):
                ip = LIBRARY + self.at["after_atomic"] if tick in fight else self.at["in_idle"]
                slot = tick if together else tick // 12 * 24 + tick % 12 + 12 * side
                parts.append(record(9, 2, struct.pack(
                    "<QIIQQQQQ", ip, PID + side, PID + side, (slot + 1) * TICK_NS + side, side, 2,
                    LINE + 8 * side, ip)))
        harness.auxc2c("inject", "-i", "-", "-o", self.folder / name, input=b"".join(parts),
                       text=False)
        return self.folder / name

    def gate(self, path, rule="false-sharing:5"):
        done = harness.auxc2c("report", "--json", "--fail-on", rule, "-i", path, status=None)
        report = json.loads(done.stdout)
        unseen = sum(spot["share"] for spot in report["blind_spots"])
        self.assertAlmostEqual(report["account"]["harmless"] + report["account"]["contended"] +
                               unseen, 1, 6)
        self.assertTrue(all(spot["cause"] and spot["remedy"] for spot in report["blind_spots"]))
        return done.returncode, report

    def test_with_nothing_hidden_the_gate_decides(self):
        self.assertEqual(self.gate(self.write("fight", range(800, 1200)))[0], 1)
        status, report = self.gate(self.write("quiet", range(0)))
        self.assertEqual((status, report["conclusive"], report["blind_spots"]), (0, True, []))

    def test_no_hidden_part_lets_it_pass(self):
        dice, statuses = random.Random(12), set()
        for case in range(40):
            start = dice.randrange(TICKS - 400)
            first = dice.choice([start, dice.randrange(TICKS)])
            hidden = dice.sample(["lost", "cut", "binary", "mapping"], dice.choice([1, 1, 2, 3]))
            path = self.write("hidden", range(start, start + 400),
                              range(first, min(TICKS, first + dice.randrange(100, 900))
                                    if "lost" in hidden else 0),
                              "mapping" not in hidden, "binary" not in hidden)
            if "cut" in hidden:
                data = path.read_bytes()
                path.write_bytes(data[:int(len(data) * dice.uniform(0.05, 0.95))])
            with self.subTest(case=case, hidden=hidden):
                status, report = self.gate(path)
                self.assertIn(status, (1, 3))
                self.assertTrue(report["findings"] or not report["conclusive"])
                statuses.add(status)
        self.assertEqual(statuses, {1, 3})

    def test_each_blind_spot_has_its_share_and_its_cause(self):
        fight = range(800, 1200)
        for how, what, share, cause in [
            ({"lost": fight}, "lost", 0.2, "lost"),
            ({"present": False}, "unresolved", 0.2, "code that ran"),
            ({"mapped": False}, "unresolved", 0.2, "no recorded mapping"),
            ({"together": False}, "not-concurrent", 0.95, "never at once"),
        ]:
            with self.subTest(cause):
                status, report = self.gate(self.write("blind", fight, **how))
                spot, = report["blind_spots"]
                self.assertEqual((status, spot["what"]), (3, what))
                self.assertAlmostEqual(spot["share"], share, delta=0.05)
                self.assertIn(cause, report["why_inconclusive"])

    def test_a_blind_spot_counts_against_the_share_that_the_gate_names(self):
        path = self.write("small", range(0), lost=range(100, 160))
        self.assertEqual([self.gate(path, rule)[0] for rule in ("any", "any:4", "any:2")],
                         [0, 0, 3])

    def test_diff_calls_nothing_fixed_that_it_could_not_see(self):
        fight, saved = range(800, 860), self.folder / "before.json"
        saved.write_text(json.dumps(harness.report(self.write("before", fight))))
        for how, status, change in [({"fight": range(0)}, 0, "fixed"),
                                    ({"fight": fight, "present": False}, 3, "same"),
                                    ({"fight": fight, "lost": fight}, 3, "same")]:
            done = harness.auxc2c("diff", "--json", saved, self.write("after", **how),
                                  status=status)
            self.assertEqual([each["change"] for each in json.loads(done.stdout)["findings"]],
                             [change])


if __name__ == "__main__":
    harness.main()
