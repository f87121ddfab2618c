"""diff and --fail-on."""
import json

import harness
from planted import BACKGROUND, SECOND, PlantedCase, side


class Judged(PlantedCase):
    def recording(self, tally=0, settings=0, length=1, source="pebs"):
        """About `tally` and `settings` percent of the cost are falsely shared."""
        elf, at = self.layouts()
        scenario = elf + BACKGROUND + (f"load tid=1003 cpu=3 addr=0x7f0003000000 stride=64 "
                                       f"count={(100 - tally - settings) * 40 * length}\n")
        for name, percent in ("tally", tally), ("settings", settings):
            for thread in range(2 if percent else 0):
                scenario += (f"load tid={1000 + thread} cpu={thread} addr={at[name] + 8 * thread:#x} "
                             f"from=hitm locked=1 count={percent * 20 * length}\n")
        return self.plant(scenario, source=source)

    def blind(self):
        return self.plant(f"load addr=0x7f0000000000 count=3 time={SECOND}\n")


class Diff(Judged):
    def changes(self, before, after, status):
        result = json.loads(harness.auxc2c("diff", "--json", before, after, status=status).stdout)
        self.assertEqual(result["schema"], 1)
        return {finding["name"]: finding["change"] for finding in result["findings"]}

    def test_each_change_and_its_exit_status(self):
        before = self.recording(tally=30)
        self.assertEqual(self.changes(before, self.recording(), 0), {"tally": "fixed"})
        self.assertEqual(self.changes(before, self.recording(tally=5), 0), {"tally": "better"})
        self.assertEqual(self.changes(before, self.recording(tally=32, length=3), 0), {"tally": "same"})
        self.assertEqual(self.changes(before, self.recording(tally=70), 1), {"tally": "worse"})
        self.assertEqual(self.changes(before, self.recording(tally=30, settings=10), 1),
                         {"tally": "same", "settings": "new"})

    def test_fixing_one_finding_makes_no_other_worse(self):
        both = self.recording(tally=60, settings=20)
        one = self.recording(settings=50)
        self.assertEqual(self.changes(both, one, 0), {"tally": "fixed", "settings": "same"})
        self.assertEqual(self.changes(one, both, 1), {"tally": "new", "settings": "same"})
        self.assertEqual(self.changes(both, self.recording(settings=80), 1),
                         {"tally": "fixed", "settings": "worse"})

    def test_text_names_the_change(self):
        text = harness.auxc2c("diff", self.recording(tally=30), self.recording()).stdout
        self.assertRegex(text, r"fixed +\d+\.\d% +- .* tally \(false-sharing\)")

    def test_a_blind_recording_fixes_nothing(self):
        self.assertEqual(self.changes(self.recording(tally=30), self.blind(), 3), {"tally": "same"})

    def test_sources_are_not_mixed(self):
        done = harness.auxc2c("diff", self.recording(30), self.recording(30, source="spe"), status=2)
        self.assertIn("same --source", done.stderr)

    def test_saved_reports(self):
        before = self.recording(tally=30, settings=10)
        report = harness.report(before)
        saved = self.folder / "before.json"
        saved.write_bytes(b"\xef\xbb\xbf\r\n" + json.dumps(report).encode())
        self.assertEqual(self.changes(saved, self.recording(settings=10), 0),
                         {"tally": "fixed", "settings": "same"})

        def save(name, finding_name):
            report["findings"][0]["name"] = finding_name
            (self.folder / name).write_text(json.dumps(report))
            return self.folder / name

        moved = self.changes(save("a", "block from pool.c:88"), save("b", "block from pool.c:93"), 0)
        self.assertEqual(moved, {"block from pool.c:88": "same", "settings": "same"})

        cut = harness.auxc2c("report", "--json", "--top", "1", "-i", before).stdout
        for text, cause in ('{"schema": 1', "not valid JSON"), ('{"a": 1}', "not a report"), (cut, "--top"):
            saved.write_text(text)
            self.assertIn(cause, harness.auxc2c("diff", saved, before, status=2).stderr)


class InSeconds(Judged):
    def saved(self, wall, cpu, **seconds):
        """A timer's report, in which each finding takes so many of `cpu` seconds."""
        path = self.folder / f"{next(self.numbers)}.json"
        path.write_text(json.dumps({
            "schema": 1, "source": "timer", "conclusive": True, "share_basis": "cpu-time",
            "time": {"wall": wall, "cpu": cpu, "kernel": 0},
            "totals": {"ticks": int(3000 * cpu), "cost": int(1e9 * cpu)},
            "findings": [{"name": name, "verdict": "false-sharing", "share": own / cpu}
                         for name, own in seconds.items()]}))
        return path

    def diff(self, before, after, status):
        result = json.loads(harness.auxc2c("diff", "--json", before, after, status=status).stdout)
        return result, {finding["name"]: finding["change"] for finding in result["findings"]}

    def test_a_fix_that_speeds_up_everything_makes_nothing_worse(self):
        before = self.saved(4.4, 8.8, pool=1.8, stats=0.5, lock=0.3)
        after = self.saved(1, 2, lock=0.32, queue=0.06)
        result, changes = self.diff(before, after, 0)
        self.assertEqual(changes, {"pool": "fixed", "stats": "fixed", "lock": "same", "queue": "same"})
        self.assertEqual((result["time"]["before"]["wall"], result["time"]["after"]["cpu"]), (4.4, 2))
        lock, = (each for each in result["findings"] if each["name"] == "lock")
        self.assertAlmostEqual(lock["seconds_before"], 0.3)
        self.assertAlmostEqual(lock["seconds_after"], 0.32)
        text = harness.auxc2c("diff", before, after).stdout
        self.assertRegex(text, r"\AWall time +4.400 s before, 1.000 s after: 4.40 times as fast\nCPU")
        self.assertRegex(text, r"same +0.300 s +0.320 s +3.4% +16.0%")

    def test_a_faster_run_hides_no_real_loss(self):
        before = self.saved(4.4, 8.8, pool=1.8, lock=0.3)
        self.assertEqual(self.diff(before, self.saved(1, 2, lock=0.9, queue=0.5), 1)[1],
                         {"pool": "fixed", "lock": "worse", "queue": "new"})
        self.assertEqual(self.diff(self.saved(4.4, 8.8), self.saved(1, 2, queue=0.06), 1)[1],
                         {"queue": "new"})

    def test_the_length_of_a_run_changes_nothing_by_itself(self):
        short = self.saved(1, 2, lock=0.6)
        for long in self.saved(5, 10, lock=3), self.saved(5, 10, lock=0.6):
            self.assertEqual(self.diff(short, long, 0)[1], {"lock": "same"})
            self.assertEqual(self.diff(long, short, 0)[1], {"lock": "same"})

    def test_runs_of_a_fixed_time_are_told(self):
        before, after = self.saved(5, 10, lock=3), self.saved(5.01, 10)
        result, changes = self.diff(before, after, 0)
        self.assertEqual((result["time"]["same_duration"], changes), (True, {"lock": "fixed"}))
        self.assertIn("seconds cannot tell", harness.auxc2c("diff", before, after).stdout)
        self.assertNotIn("cannot tell", harness.auxc2c("diff", before, self.saved(4, 8)).stdout)

    def test_shares_of_latency_have_no_seconds(self):
        finding, = self.diff(self.recording(tally=30), self.recording(), 0)[0]["findings"]
        self.assertEqual((finding["seconds_before"], finding["seconds_after"]), (None, None))


class Gate(Judged):
    def status(self, path, *options):
        return harness.auxc2c("report", "--stdio", "-i", path, *options, status=None).returncode

    def test_rules(self):
        path = self.recording(tally=30, settings=10)
        for rule, status in ("false-sharing", 1), ("false-sharing:20", 1), ("false-sharing:50", 0), \
                            ("true-sharing", 0), ("true-sharing,any:5%", 1), ("false", 2), \
                            ("false-sharing:x", 2), ("false-sharing:101", 2), ("any,", 2):
            self.assertEqual(self.status(path, "--fail-on", rule), status, rule)
        self.assertEqual(self.status(self.recording(), "--fail-on", "any"), 0)
        self.assertEqual(self.status(self.blind(), "--fail-on", "false-sharing"), 3)
        self.assertEqual(self.status(self.blind()), 0)

    def test_accepted_findings(self):
        path = self.recording(tally=30, settings=10)
        gate = "--fail-on", "false-sharing"
        self.assertEqual(self.status(path, *gate, "--accept", "tally"), 1)
        self.assertEqual(self.status(path, *gate, "--accept", "tally", "--accept", "settings"), 0)
        accepted = self.folder / "accepted"
        for text, status in (b"\xef\xbb\xbftally\r\n\r\n# known\r\n settings ", 0), (b"# tally\nsettings\n", 1), \
                            ("tally".encode("utf-16"), 2):
            accepted.write_bytes(text)
            self.assertEqual(self.status(path, *gate, "--accept-file", accepted), status)


if __name__ == "__main__":
    harness.main()
