"""measure and fix --build on a running program. Their statistics are in unit/test_experiment.c."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import harness
from edits import apply_patch

BUILD = "cc -O2 -g -pthread repeated.c -o repeated"


class Experiment(harness.LiveCase):
    def setUp(self):
        self.here = Path(tempfile.mkdtemp(dir=self.folder))
        self.scratch, self.tree = self.here / "scratch", self.here / "my tree"
        self.scratch.mkdir()
        self.tree.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.scratch), "HOME": str(self.here),
                                         "RUNS": str(self.here / "runs")}

    def tearDown(self):
        self.assertEqual(list(self.scratch.iterdir()), [])

    def auxc2c(self, *arguments, stdin=subprocess.DEVNULL, **options):
        return harness.auxc2c(*arguments, cwd=self.tree, env=self.environment, stdin=stdin,
                              **options)

    def runs(self):
        return [line.split() for line in (self.here / "runs").read_text().splitlines()]


class Measure(Experiment):
    def measure(self, *arguments, **options):
        return self.auxc2c("measure", "--source", "timer", "--runs", 3, *arguments, **options)

    def test_every_run_starts_alike_and_the_controls_end_on_one_cpu(self):
        (self.here / "input").write_text("word\n")
        with open(self.here / "input") as source:
            done = self.measure("--json", "--", self.compile("repeated.c", "-O2"), stdin=source)
        self.assertIn("more than once", done.stderr.splitlines()[0])
        self.assertEqual(done.stderr.count("done\n"), 1)
        cpus = str(len(os.sched_getaffinity(0)))
        self.assertEqual([(word, first, last == "1") for word, first, last in self.runs()],
                         [("word", cpus, kind == "c") for kind in "uuccuuc"])
        finding = json.loads(done.stdout)["findings"][0]
        self.assertEqual(finding["name"], "counters")
        self.assertEqual(finding["measured"] is None, finding["why_unmeasured"] is not None)

    def test_a_control_that_never_ends_is_stopped(self):
        done = self.measure("--", self.compile("repeated.c", "-O2"), "stalls")
        self.assertRegex(" ".join(done.stdout.split()), "Measured No figure. .* spin")

    def test_what_fails_or_has_no_findings_runs_once(self):
        self.measure("--", "sh", "-c", self.compile("repeated.c", "-O2").as_posix() + "; exit 7",
                     status=7)
        self.measure("--", "sh", "-c", "echo once >>$RUNS")
        self.assertEqual(len(self.runs()), 2)

    def test_usage(self):
        self.assertIn("after --", self.auxc2c("measure", status=2).stderr)
        self.assertIn("with --build", self.auxc2c("fix", "--check", "true", status=2).stderr)
        done = self.auxc2c("fix", "--build", "true", "--symfs", ".", "true", status=2)
        self.assertIn("own recording", done.stderr)
        self.assertIn("3 to 100", self.auxc2c("measure", "--runs", 1, "true", status=2).stderr)


@harness.needs("patch", "git")
class FixByBuilding(Experiment):
    def setUp(self):
        super().setUp()
        shutil.copy(harness.PROGRAMS / "repeated.c", self.tree)
        (self.tree / "notes").write_text("mine")
        (self.tree / "link").symlink_to(self.tree / "notes")
        self.before = self.contents()

    def contents(self):
        return {path: path.read_bytes() for path in self.tree.iterdir()}

    def fix(self, *arguments, build=BUILD, **options):
        done = self.auxc2c("fix", "--build", build, *arguments, **options)
        self.assertEqual(self.contents(), self.before)
        return done

    def test_only_the_gain_is_offered_as_a_patch_that_applies(self):
        result = json.loads(self.fix("--json", "--check", "echo spoilt >link", "--",
                                     self.tree / "repeated", "gains").stdout)
        self.assertEqual([[each["name"] for each in result[key]] for key in ("fixed", "left")],
                         [["counters"], ["spares"]])
        self.assertNotIn("atomic_long right", result["patch"])
        self.assertEqual(self.runs()[0][2], "1")
        speedup = result["speedup"]
        self.assertTrue(speedup["low"] <= speedup["wall"] <= speedup["high"])
        apply_patch(result["patch"].encode(), self.tree)
        self.assertIn("_Alignas(64) atomic_long received", (self.tree / "repeated.c").read_text())

    def test_a_loss_is_not(self):
        done = self.fix("--", "./repeated", "loses")
        self.assertEqual(done.stdout, "")
        self.assertIn("left counters alone: its edit measured no clear gain", done.stderr)

    def test_failures_show_what_failed(self):
        done = self.fix("--", "./repeated", build="cc missing.c", status=2)
        self.assertRegex(done.stderr,
                         r"(?s)the build 'cc missing.c', before any edit, .*\| .*missing")
        done = self.fix("--check", "! grep '_Alignas(64)' repeated.c", "--", "./repeated", status=2)
        self.assertRegex(done.stderr, r"(?s)the check .* with the edits, failed .*\| .*received")
        self.assertEqual(done.stdout, "")
        self.assertIn("./absent", self.fix("--", "./absent", build="true", status=2).stderr)
        done = self.fix("--", "./repeated", build=f"touch '{self.tree}/made'", status=2)
        self.assertIn("your own files", done.stderr)

    def test_a_signal_ends_the_build_and_leaves_nothing(self):
        started = self.here / "started"
        build = f"touch made; echo $$ >{started}.new; mv {started}.new {started}; exec sleep 600"
        with subprocess.Popen(
                [harness.AUXC2C, "fix", "--build", build, "--", "./repeated"],
                cwd=self.tree, env=self.environment, stderr=subprocess.DEVNULL,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as fix:
            while not started.exists() and fix.poll() is None:
                time.sleep(0.01)
            fix.send_signal(signal.SIGINT)
            self.assertEqual(fix.wait(60), -signal.SIGINT)
        self.assertFalse(Path("/proc", started.read_text().strip()).exists())
        self.assertEqual(self.contents(), self.before)


if __name__ == "__main__":
    harness.main()
