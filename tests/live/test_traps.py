"""Running programs that are easy to misjudge."""
import json

import harness

WORKLOADS = harness.SHARED / "workloads"


@harness.needs_shared
class Traps(harness.LiveCase):
    def run_json(self, *command, options=(), status=0):
        """A busy machine may run the threads one after the other, and the report then says so."""
        for _ in range(5):
            done = harness.auxc2c("run", "--source", "timer", "--json", *options, "--", *command,
                                  cwd=self.folder, status=None)
            report = json.loads(done.stdout)
            if "never at once" not in (report["why_inconclusive"] or ""):
                break
        self.assertEqual(done.returncode, status, done.stderr)
        return report

    def found(self, *command, **how):
        return {finding["name"]: finding["verdict"]
                for finding in self.run_json(*command, **how)["findings"]}

    def test_strict_turns_are_no_fight(self):
        report = self.run_json(self.compile(WORKLOADS / "traps.c", "-O2"), "turns")
        self.assertTrue(report["conclusive"])
        self.assertNotIn("pair", [each["name"] for each in
                                  report["findings"] + report["below_floor"]["findings"]])

    def test_a_worker_without_work_is_no_contention(self):
        report = self.run_json(self.compile(WORKLOADS / "traps.c", "-O2"), "idle")
        self.assertEqual((report["findings"], report["waits"], report["why_inconclusive"]),
                         ([], [], None))

    def test_threads_that_come_and_go_keep_to_their_own_bytes(self):
        self.assertEqual(self.found(self.compile(WORKLOADS / "traps.c", "-O2"), "churn")["pair"],
                         "false-sharing")

    def test_objects_that_never_coexist_are_two_findings(self):
        self.assertEqual(self.found(self.compile(WORKLOADS / "defaults/reuse.c", "-O2")),
                         {"struct apple": "false-sharing", "struct berry": "true-sharing"})

    def test_private_buffers_that_get_one_address_in_turn_are_no_finding(self):
        report = self.run_json(self.compile("recycled.c", "-O2"))
        self.assertEqual([each["name"] for each in report["findings"] if each["share"] > 0.01], [])

    @harness.needs("rustc")
    def test_a_payload_that_nobody_writes_is_not_shared(self):
        program = self.folder / "payload"
        harness.run("rustc", "-O", "-g", WORKLOADS / "reported/rwlock_payload.rs", "-o", program)
        fields = self.run_json(program)["findings"][0]["fields"]
        self.assertEqual({"weights" in field["name"]: field["shared"] for field in fields},
                         {True: False, False: True})

    def test_thousands_of_tiny_findings_fail_the_gate(self):
        source = self.folder / "many.c"
        source.write_text(harness.run("python3", WORKLOADS / "many.py", 1500).stdout)
        report = self.run_json(self.compile(source), options=["--fail-on", "any:30"], status=1)
        self.assertGreater(report["below_floor"]["share"], 0.3)


if __name__ == "__main__":
    harness.main()
