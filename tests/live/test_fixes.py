"""The whole hunt on each example: find, apply the advice as written, and see it fixed."""
import json

import harness
from edits import apply_patch


class Fixes(harness.LiveCase):
    def record(self, source, name):
        path = self.folder / f"{name}.data"
        harness.auxc2c("record", "-o", path, "--", self.compile(source, "-O2", name=name))
        return path

    def hunt(self, example, name, fields):
        source = harness.ROOT / "examples" / example
        before = self.record(source, source.stem)
        finding = harness.report(before)["findings"][0]
        self.assertEqual((finding["name"], finding["verdict"]), (name, "false-sharing"))
        self.assertLessEqual(fields, {field["name"].split(".")[-1] for field in finding["fields"]})
        self.assertGreater(finding["advice_details"]["removed_share"], 0.95)

        edited = self.folder / example
        edited.write_text(source.read_text())
        apply_patch(harness.auxc2c("fix", "-i", before, "--source-root", self.folder, text=False).stdout, self.folder)
        after = self.record(edited, source.stem + "-fixed")
        changes = json.loads(harness.auxc2c("diff", "--json", before, after).stdout)["findings"]
        self.assertEqual([(change["name"], change["change"]) for change in changes], [(name, "fixed")])

    def test_two_counters(self):
        self.hunt("packet_counters.c", "stats", {"received", "sent"})

    def test_per_thread_slots_on_the_heap(self):
        self.hunt("worker_totals.c", "struct totals", {"odd", "sum"})

    def test_a_setting_beside_a_counter(self):
        self.hunt("job_queue.cpp", "JobQueue", {"batch_size", "submitted"})


if __name__ == "__main__":
    harness.main()
