"""Programs whose accesses are hard to place from a tick."""
import json
import platform
import random
import unittest

from harness import SHARED, LiveCase, auxc2c, main, needs, needs_shared

WORKLOADS = SHARED / "workloads"
needs_x86 = unittest.skipUnless(platform.machine() == "x86_64", "about x86-64's operands")


class BlindSpots(LiveCase):
    def hunt(self, *command):
        """A busy machine may run the threads one after the other, so that nothing can be said."""
        data = self.folder / "perf.data"
        for _ in range(5):
            auxc2c("record", "--source", "timer", "-o", data, "--", *command, text=False)
            report = json.loads(auxc2c("report", "--json", "-i", data).stdout)
            if report["findings"] or report["conclusive"] or report["unresolved_share"] > 0.1:
                break
        return report

    @needs_shared
    def test_bit_test_by_register(self):
        report = self.hunt(self.compile(WORKLOADS / "defaults/bit_test_and_set.c", "-O2",
                                        name="bits"))
        self.assertEqual([(f["name"], f["verdict"]) for f in report["findings"]],
                         [("marks", "false-sharing")])

    @needs_shared
    def test_thread_local_data_is_clean(self):
        report = self.hunt(self.compile(WORKLOADS / "reported/global_freelist.c", "-O2", "-DFIXED"))
        self.assertLess(report["unresolved_share"], 0.02)
        self.assertEqual((report["findings"], report["conclusive"]), ([], True))

    @needs_x86
    def test_thread_local_data_that_another_thread_reads_is_never_clean(self):
        for owner in "first", "second":
            with self.subTest(owner):
                report = self.hunt(self.compile("polled.c", "-O2"), owner)
                self.assertTrue(report["findings"] or report["unresolved_share"] > 0.1, report)

    def check_compressor(self, megabytes, *command):
        generator = random.Random(1)
        words = [generator.randbytes(generator.randint(2, 9)) for _ in range(3000)]
        text = self.folder / "text"
        text.write_bytes(b" ".join(generator.choices(words, k=150000)) * megabytes)
        report = self.hunt(*command, "-c", text)
        self.assertLess(report["unresolved_share"], 0.1)
        self.assertTrue(report["conclusive"], report["why_inconclusive"])
        self.assertEqual(report["findings"], [])

    @needs("xz")
    def test_xz(self):
        self.check_compressor(2, "xz", "-T2", "--block-size=1M")

    @needs("xz")
    def test_xz_whose_threads_have_their_tables_in_one_joined_mapping(self):
        self.check_compressor(8, "xz", "-1", "-T2", "--block-size=1M")

    @needs("pigz")
    def test_pigz(self):
        self.check_compressor(10, "pigz", "-p2")


if __name__ == "__main__":
    main()
