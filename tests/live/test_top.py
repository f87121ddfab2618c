"""`top` on a program whose contention the test turns on and off. It asserts order, never time."""
import json
import os
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import harness
import pprof
from harness import AUXC2C, auxc2c, needs, report, run
from live import RecorderCase, wait_until
from terminal import Terminal

QUICK = ("top", "--source", "timer", "-F", "1999", "--interval", "100ms", "--window", "400ms")
MOST_REPORTS = 600


@needs("pgrep")
class OnDemand(RecorderCase):
    def setUp(self):
        super().setUp()
        self.program = self.compile("on_demand.c", "-O2")
        self.switches = Path(tempfile.mkdtemp(dir=self.folder))
        self.addCleanup(self.turn_on, "end")

    def turn_on(self, name):
        (self.switches / name).touch()

    def turn_off(self, name):
        (self.switches / name).unlink()

    def quietly(self):
        return "sh", "-c", 'exec "$@" 2>/dev/null', "sh", self.program, self.switches

    def target(self):
        return self.start(*self.quietly())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def descendants(pid):
    children = run("pgrep", "-P", pid, status=None).stdout.split()
    return [each for child in map(int, children) for each in (child, *descendants(child))]


class OnScreen(OnDemand, Terminal):
    start = OnDemand.start

    def watch(self, *target):
        self.start_command(*QUICK, *target, HOME=self.switches)
        self.expect(r"\[live")

    def test_findings_come_and_go_under_a_steady_selection(self):
        self.watch("--", self.program, self.switches)
        self.assertNotIn("apples", self.screen())
        self.turn_on("apples")
        self.expect("History", r"^ 1  false sharing .*[▁-█]{2} +apples", without="noise")
        self.turn_on("pears")
        self.expect(r"^ 1  false sharing .*pears", r"^2\. False sharing in apples")
        self.press("Enter", "2")
        self.expect("Offset", r"apples\.left")
        self.turn_off("apples")
        self.expect(r"\[gone now", "Offset", r"apples\.")
        self.press("q")
        self.expect(r"\[live", r"^ 1  false sharing .*pears", without="apples")
        self.turn_on("end")
        self.expect("has exited with status 7", r"^ 1  false sharing .*pears")
        self.press("q")
        self.expect_restored(7)
        self.expect("last words")
        self.assertFalse((self.switches / ".debug").exists())

    def test_a_paused_view_stays_and_is_what_is_saved(self):
        self.size = (200, 50)
        self.turn_on("apples")
        target = self.target()
        self.watch("-p", target.pid)
        self.expect(r"History +Data +Where +Threads", r"^ 1  false sharing .*apples")
        self.press("z")
        samples = re.search(r"([\d,]+) samples", self.expect(r"\[paused"))[1]
        self.turn_off("apples")
        self.turn_on("pears")
        taken = self.switches / "taken"
        taken.write_text("mine")
        for path, answer in (taken, "is there already"), (self.switches / "saved", "Saved"):
            self.press("w", "C-u")
            self.type(f"{path}\n")
            self.expect(answer, r"^ 1  false sharing .*apples", without="pears")
        self.assertEqual(taken.read_text(), "mine")
        self.assertEqual(report(path)["findings"][0]["name"], "apples")
        self.assertIn(f" {samples} samples", auxc2c("report", "-i", path).stdout)
        if shutil.which("perf"):
            self.assertIn("work", run("perf", "script", "-F", "ip,sym", "-i", path).stdout)
        self.press("z")
        self.expect(r"\[live", "pears", without="apples")
        self.press("q")
        self.expect_restored(0)
        self.assertIsNone(target.poll())

    def test_every_way_out_ends_the_command(self):
        for way, status in ("q", 0), ("C-c", 130), (signal.SIGTERM, 143), (signal.SIGKILL, None):
            with self.subTest(way):
                self.watch("--", "sh", "-c", "sleep 600; true")
                viewer = int(self.pid_file.read_text())
                wait_until(lambda: len(descendants(viewer)) == 3, "recorder, shell and sleep")
                others = descendants(viewer)
                if isinstance(way, str):
                    self.press(way)
                else:
                    os.kill(viewer, way)
                if status is not None:
                    self.expect_restored(status)
                wait_until(lambda: not any(map(is_running, others)), "the command's end")


class Printed(OnDemand):
    def follow(self, *target):
        self.top = self.start(AUXC2C, *QUICK, "--json", *target)

    def wait_for(self, condition):
        for _, line in zip(range(MOST_REPORTS), self.top.stdout):
            found = json.loads(line)
            if condition(found):
                return found
        self.fail("no such report came")

    def wait_for_names(self, *names):
        return self.wait_for(
            lambda found: [finding["name"] for finding in found["findings"]] == list(names))

    def test_a_report_a_line_until_the_target_exits(self):
        self.follow("--", *self.quietly())
        first = self.wait_for_names()
        self.turn_on("apples")
        self.assertGreater(self.wait_for_names("apples")["timestamp"], first["timestamp"])
        self.turn_off("apples")
        self.wait_for_names()
        self.turn_on("lock")
        self.wait_for(lambda found: [wait["name"] for wait in found["waits"]] == ["gate"])
        self.turn_off("lock")
        self.wait_for(lambda found: not found["waits"])
        self.turn_on("end")
        self.assertEqual(self.top.communicate()[0][-2:], "}\n")
        self.assertEqual(self.top.returncode, 7)

    def test_names_outlast_fresh_starts_and_a_deleted_binary(self):
        copy = shutil.copy(self.program, self.switches / "copy")
        self.turn_on("apples")
        # The records of those short processes soon pass an eighth of the size.
        script = '"$0" "$1" 2>/dev/null & while sleep 0.01 && [ ! -e "$1/end" ]; do :; done'
        target = self.start("sh", "-c", script, copy, self.switches)
        wait_until(lambda: any(os.path.realpath(f"/proc/{pid}/exe") == str(copy)
                               for pid in descendants(target.pid)), "the program")
        copy.unlink()
        self.follow("--max-size", "256K", "-p", target.pid)
        for _ in range(8):
            self.wait_for(lambda found: "apples" in [each["name"] for each in found["findings"]])
        self.top.terminate()
        self.top.communicate()
        self.assertEqual(self.top.returncode, 0)
        self.assertFalse((self.folder / ".debug").exists())

    @needs("go")
    def test_profiles_count_no_time_twice_and_do_not_pile_up(self):
        self.turn_on("apples")
        folder = self.switches / "profiles"
        start = time.monotonic()
        done = auxc2c(*QUICK, "--pprof", folder, "--duration", "1.2", "-p", self.target().pid)
        elapsed = time.monotonic() - start
        profiles = sorted(folder.iterdir())
        self.assertEqual(done.stdout, "")
        self.assertGreater(len(profiles), 1)
        self.assertGreater(pprof.totals(*profiles)["false-sharing", "apples"], 0)
        heading = run("go", "tool", "pprof", "-top", *profiles).stdout
        self.assertTrue(1.19 <= float(re.search(r"Duration: ([\d.]+)s", heading)[1]) <= elapsed,
                        heading)
        (folder / "auxc2c-mine.pb.gz").touch()
        auxc2c(*QUICK, "--pprof", folder, "--keep", "1", "--", "true")
        latest, mine = sorted(folder.iterdir())
        self.assertEqual((latest > profiles[-1], mine.name), (True, "auxc2c-mine.pb.gz"))

    def test_statuses_and_refusals(self):
        done = auxc2c(*QUICK, "--json", "--", "sh", "-c", "echo hello; exit 3", status=3)
        self.assertEqual(json.loads(done.stdout.splitlines()[-1])["source"], "timer")
        self.assertIn("hello", done.stderr)
        done = run("sh", "-c", '"$@" | head -1', "sh", AUXC2C, *QUICK, "--", "sleep", "600")
        self.assertRegex(done.stdout, r"^== [\d:]+, the last [\d.]+ s\n$")
        for words, status, message in (
                (("--", "no-such-program"), 127, "command not found"),
                (("--interval", "50ms", "-a"), 2, "100ms or more"),
                (("--interval", "1", "-a"), 2, "shorter than --interval"),
                (("--source", "pt", "-a"), 2, "auxc2c run"),
                (("--keep", "3", "-a"), 2, "--pprof"),
                (("--pprof", self.program, "-a"), 2, "folder"),
                ((), 2, "give a program")):
            self.assertIn(message, auxc2c(*QUICK, *words, status=status).stderr)


if __name__ == "__main__":
    harness.main()
