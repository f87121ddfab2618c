"""Verdicts on recordings from real hardware, and on one that crowds the scan."""
import harness

TRACES = harness.SHARED / "traces"


@harness.needs_shared
class CoffeeLake(harness.Case):
    """Five threads with a slot each, beside a shared counter and the mutex that guards it."""

    @classmethod
    def setUpClass(cls):
        cls.report = harness.report(TRACES / "pebs/c2c-coffeelake.data")

    def test_the_counts_are_those_of_perf(self):
        keys = "samples", "loads", "stores", "hitm_local", "hitm_remote"
        self.assertEqual([self.report["totals"][key] for key in keys], [5075, 1186, 3889, 124, 0])

    def test_three_findings_with_names_that_do_not_move(self):
        self.assertEqual(
            [(line["address"], line["hitm_local"], line["verdict"])
             for line in self.report["lines"]],
            [("0x61c72f4ad380", 62, "mixed"), ("0xffff943201897f00", 35, "true-sharing"),
             ("0x61c72f4ad280", 7, "true-sharing")])
        for finding in self.report["findings"] + self.report["below_floor"]["findings"]:
            self.assertRegex(finding["name"], r"(problem2\.1\.out|\[kernel\]|\.so\.6)\+0x\w{1,7}$")

    def test_seven_snoops_give_no_high_confidence(self):
        self.assertEqual([finding["confidence"] for finding in self.report["findings"]],
                         ["high", "high", "medium"])

    def test_the_slots_are_falsely_shared_and_the_words_of_the_locks_truly(self):
        first, _, third = self.report["lines"]
        self.assertEqual({each["offset"] for each in first["accesses"] if not each["shared"]},
                         {0, 8, 16, 24})
        self.assertEqual(third["conflicts"]["other_bytes"], 0)
        self.assertNotRegex(self.report["findings"][0]["advice"],
                            r"offset (48|56|60) .*offset (48|56|60)\b")


@harness.needs_shared
class Seqlock(harness.Case):
    PATH = TRACES / "ibs/c2c_seqlock.data"

    def test_a_seqlock_is_true_sharing(self):
        finding = harness.report(self.PATH)["findings"][0]
        self.assertEqual((finding["lines"], finding["verdict"], finding["confidence"]),
                         (["0x632e0e5a5f80"], "true-sharing", "low"))
        self.assertIsNone(finding["advice_details"]["code"])

    def test_operations_that_touch_no_memory_are_not_counted(self):
        for options in [], ["--time", "999648.9,999649.1"]:
            totals = harness.report(self.PATH, *options)["totals"]
            count = totals["loads"] + totals["stores"]
            self.assertEqual((totals["samples"], totals["ticks"]), (count, count))
            self.assertEqual(count == 431, not options)
            self.assertIn(f"AMD IBS: {count} samples",
                          harness.auxc2c("report", "-i", self.PATH, *options).stdout)


@harness.needs_shared
class Crowded(harness.Case):
    def test_busier_harmless_lines_do_not_crowd_out_the_contended_ones(self):
        path = self.folder / "crowded.data"
        harness.run("python3", harness.SHARED / "workloads/defaults/crowded.py", path)
        finding, = harness.report(path)["findings"]
        self.assertEqual((finding["verdict"], len(finding["lines"])), ("false-sharing", 2000))
        self.assertAlmostEqual(finding["share"], 0.29, delta=0.005)


if __name__ == "__main__":
    harness.main()
