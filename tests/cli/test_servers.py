"""What servers bring: many objects of one type, shared memory, and stripped binaries."""
import platform
import re
import unittest

import harness
from planted import LINE, SECOND, PlantedCase, side

ID, PINS, HITS = 0, 8, 16
BASE = 0x555500000000


@harness.needs("objdump", "strip")
@harness.needs_native
@unittest.skipUnless(platform.machine() == "x86_64", "reads x86 listings")
class Buffers(PlantedCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.compile("buffers.c", "-O2", "-fPIE", "-pie", name="buffers")
        listing = harness.run("objdump", "-d", "--no-show-raw-insn", cls.program).stdout
        cls.starts, cls.accesses = {}, {}
        for start, name, body in re.findall(r"(\w+) <(\w+)>:\n(.*?)\n\n", listing, re.S):
            access = re.search(r"(\w+):\t.*\(%rdi\)", body)
            if access:
                cls.starts[name], cls.accesses[name] = int(start, 16), int(access[1], 16)

    def scene(self, program=None, base=BASE):
        self.base = base
        return f"elf path={program or self.program} base={base:#x}\n"

    def by(self, function, thread, address, more="count=100"):
        verb = "store" if function in ("count_hit", "unpin") else "load from=hitm"
        return (f"{verb} tid={1000 + thread} cpu={thread} addr={address:#x} "
                f"ip={self.base + self.accesses[function]:#x} {more}\n")

    def test_a_tenth_of_the_cost_over_ten_thousand_heap_lines(self):
        scenario = self.scene() + side(2, LINE - 64, count=1000) + side(3, LINE - 56, count=1000)
        scenario += "load tid=1002 cpu=2 addr=0x7f0001000000 stride=64 count=9000 latency=900 from=dram\n"
        for first, count, functions in (0, 7000, "id_of count_hit"), (7000, 3000, "id_of"), \
                                       (10000, 1000, "count_hit"):
            for thread, function in enumerate(functions.split()):
                address = LINE + 64 * first + (HITS if function == "count_hit" else ID)
                scenario += self.by(function, thread, address, f"stride=64 count={count} "
                                    f"time={SECOND + 100000 * first + 500 * thread}")
        # Without snoops, a line that shows one side is no evidence, and stores have no latency.
        for source, lines, share in ("pebs", 10000, 0.1), ("ibs-zen3", 7000, 0.07):
            with self.subTest(source=source):
                findings = self.analyse(scenario, source=source)["findings"]
                top = findings[0]
                self.assertEqual((top["name"], top["verdict"], len(top["lines"]), len(findings)),
                                 ("struct buffer", "false-sharing", lines, 2))
                self.assertEqual({field["name"] for field in top["fields"]},
                                 {"struct buffer.id", "struct buffer.hits"})
                self.assertAlmostEqual(top["share"], share, delta=0.015)

    def test_a_read_on_its_way_to_the_contended_write_is_partly_true_sharing(self):
        def finding(reader, readers, writers):
            scenario = self.scene() + "".join(self.by(reader, t, LINE + ID) for t in readers)
            scenario += "".join(self.by("unpin", t, LINE + PINS, f"count=8 step=1200000 "
                                        f"time={SECOND + 50000 + 400000 * t}") for t in writers)
            return self.analyse(scenario)["findings"][0]

        pinning = finding("pin", (0, 1, 2), (0, 1, 2))
        self.assertEqual(pinning["verdict"], "mixed")
        self.assertIn("True sharing remains in struct buffer.pins", pinning["advice"])
        self.assertEqual(finding("id_of", (0, 1, 2), (0, 1, 2))["verdict"], "false-sharing")
        self.assertEqual(finding("pin_other", (0, 1, 2), (0, 1, 2))["verdict"], "false-sharing")
        self.assertEqual(finding("pin", (0, 1), (2,))["verdict"], "false-sharing")

    def test_names_in_a_stripped_binary_do_not_depend_on_where_it_was_loaded(self):
        stripped = self.folder / "server"
        harness.run("strip", "-o", stripped, self.program)
        for base, line in (BASE, LINE), (BASE + 0x7000000, LINE + 0x4000):
            path = self.plant(self.scene(stripped, base) + self.by("id_of", 0, line + ID) +
                              self.by("count_hit", 1, line + HITS, "count=8 step=1200000"))
            finding = harness.report(path)["findings"][0]
            self.assertEqual(finding["name"], f"data in server+{self.starts['id_of']:#x}")
            self.assertIn("server needs debug information", finding["advice_details"]["notes"])
            self.assertIn(f"server+{self.accesses['id_of']:#x}",
                          harness.auxc2c("report", "--stdio", "-i", path).stdout)


if __name__ == "__main__":
    harness.main()
