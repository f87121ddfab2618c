"""Files that a release wrote must open, whole, in every later one. Never regenerate them."""
import json
import re

import harness

RELEASED = harness.ROOT / "tests/traces/released"


@harness.needs("tar", "zstd")
class ReleasedFiles(harness.Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        for archive in "df497c7-heap-z.tar.zst", "7092275-timer.tar.zst":
            harness.run("tar", "-xf", RELEASED / archive, "-C", cls.folder, "binaries")
        cls.symfs = ("--symfs", cls.folder / "binaries")

    def check_totals(self, report, ticks, allocated_at):
        self.assertEqual(report["totals"]["ticks"], ticks)
        self.assertEqual([text for text in report["warnings"]
                          if not re.search(r"libc\.so|ld-linux", text)], [])
        top = report["findings"][0]
        self.assertEqual((top["name"], top["verdict"]), ("struct totals", "false-sharing"))
        self.assertEqual({field["source"] for field in top["fields"] if field["writers"]},
                         {"worker_totals.c:21", "worker_totals.c:22"})
        self.assertEqual({each["allocated_at"] for each in report["lines"][0]["objects"]},
                         {allocated_at})

    def test_an_archive_of_planted_samples(self):
        report = harness.report(harness.ROOT / "tests/traces/packet_counters.tar.zst")
        self.assertEqual((report["totals"]["samples"], report["warnings"]), (800, []))
        self.assertEqual(
            [(access["field"], access["source"]) for access in report["lines"][0]["accesses"]],
            [("stats.received", "packet_counters.c:20"), ("stats.sent", "packet_counters.c:27")])

    def test_a_timer_recording(self):
        self.check_totals(harness.report(RELEASED / "df497c7-timer.data", *self.symfs), 1252, None)

    def test_the_second_release(self):
        self.check_totals(harness.report(RELEASED / "7092275-timer.data", *self.symfs), 611, None)
        self.check_totals(harness.report(RELEASED / "7092275-timer.tar.zst"), 611, None)

    def test_frames_and_two_rates(self):
        report = harness.report(RELEASED / "ae0bbc4-frames.data", *self.symfs)
        self.check_totals(report, 6395, None)
        self.assertEqual(report["totals"]["effective_ticks"], 3649)

    def test_a_report_promises_no_gain(self):
        text = harness.auxc2c("report", "-i", RELEASED / "df497c7-timer.data", *self.symfs).stdout
        self.assertRegex(text, "Share +Time spent at these accesses; 'auxc2c measure'")
        self.assertNotRegex(text, "as fast|faster|at stake")

    def test_a_compressed_recording_with_a_heap_log(self):
        report = harness.report(RELEASED / "df497c7-heap-z.data", *self.symfs)
        self.check_totals(report, 1015, "worker_totals.c:30")

    def test_its_archive(self):
        report = harness.report(RELEASED / "df497c7-heap-z.tar.zst")
        self.check_totals(report, 1015, "worker_totals.c:30")

    def test_every_record_and_part_is_read(self):
        for name, records, tags in [("df497c7-timer", 1298, {1, 4, 8}),
                                    ("df497c7-heap-z", 1084, {1, 2, 4, 8}),
                                    ("7092275-timer", 683, {1, 4, 8, 10}),
                                    ("ae0bbc4-frames", 7051, {1, 4, 8, 10, 13})]:
            path = RELEASED / f"{name}.data"
            info = json.loads(harness.auxc2c("info", "--json", "-i", path).stdout)
            self.assertEqual(sum(info["records"].values()), records)
            self.assertEqual({part["tag"] for part in info["parts"]}, tags)
            self.assertFalse(info["cut_short"] or info["damaged_records"] or
                             info["unknown_records"] or info["unknown_features"])

    def test_a_saved_report_is_a_baseline_and_keeps_its_keys(self):
        saved, recording = RELEASED / "df497c7-timer.json", RELEASED / "df497c7-timer.data"
        changes = json.loads(harness.auxc2c("diff", "--json", *self.symfs, saved, recording).stdout)
        self.assertEqual([(each["name"], each["change"]) for each in changes["findings"]],
                         [("struct totals", "same")])

        def keys(value, path=""):
            if isinstance(value, list):
                return {path} | {key for item in value for key in keys(item, path)}
            if not isinstance(value, dict):
                return {path}
            return {path} | {key for name in value for key in keys(value[name], f"{path}.{name}")}

        now = keys(harness.report(recording, *self.symfs))
        self.assertEqual(keys(json.loads(saved.read_text())) - now,
                         {".findings.advice_details.most_speedup"})  # see CHANGELOG.md


if __name__ == "__main__":
    harness.main()
