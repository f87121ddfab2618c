"""Threads that sleep on locks, and threads that are only idle."""
import json
import os
import shutil
import signal
import sys

import harness
from harness import AUXC2C, PROGRAMS, auxc2c, needs, report, run
from live import NOBODY, RecorderCase, wait_until
from terminal import Terminal

KINDS = {"cache.lock": ("mutex", "plain"), "robust": ("mutex", "robust"),
         "inheriting": ("mutex", "inheriting"), "timed": ("mutex", "timed"),
         "stripes[]": ("mutex", "stripe"), "Ledger.lock": ("mutex", "shared"),
         "Account.guard": ("mutex", "account"), "nested": ("mutex", "nested"),
         "table.written": ("rwlock", "written"), "table.read": ("rwlock", "read"),
         "Catalogue.index": ("rwlock", "catalogue"), "home_made": ("lock", "home_made")}
RUST_KINDS = {"TOTAL": ("mutex", "total"), "Shop.stock": ("mutex", "stock"),
              "WRITTEN": ("rwlock", "written"), "READ": ("rwlock", "read")}


def locks(result):
    return {wait["name"]: (wait["what"], wait["waiters"], wait["holders"])
            for wait in result["waits"] if wait["kind"] == "lock"}


def expected(kinds, scope=""):
    return {scope + name: (what, [f"{scope}wait_{kind}"], [f"{scope}hold_{kind}"])
            for name, (what, kind) in kinds.items()}


@needs("c++")
class Waits(RecorderCase, Terminal):
    @property
    def program(self):
        return self.compile("waits.cpp", "-O1", "-std=c++20")

    def recording(self, mode):
        """Gives its path, and the seconds that the program says it waited."""
        path, said = self.folder / f"{mode}.data", self.folder / f"{mode}.txt"
        if not said.exists():
            said.write_text(auxc2c("record", "-u", "-o", path, "--", self.program, mode).stdout)
        return path, float(said.read_text())

    def test_each_kind_of_lock_with_its_waiter_and_holder(self):
        path, waited = self.recording("locks")
        result = report(path)
        self.assertEqual(locks(result), expected(KINDS))
        self.assertAlmostEqual(result["time"]["blocked"] / waited, 1, delta=0.2)
        self.assertEqual({party["doing"] for wait in result["waits"]
                          for party in wait["holding_at"]}, {"asleep in usleep"})

    def test_a_holder_that_works(self):
        self.record("--", self.program, "busy")
        (wait,) = report(self.data)["waits"]
        self.assertEqual((wait["name"], wait["waiters"][0], wait["holders"][0]),
                         ("cache.lock", "lookup", "rebuild"))

    def test_no_kind_of_idleness_is_a_wait(self):
        path = self.recording("idle")[0]
        result = report(path)
        self.assertEqual((result["waits"], result["why_waits_unknown"]), ([], None))
        self.assertIsNotNone(result["time"]["blocked"])
        done = auxc2c("report", "--fail-on", "lock-wait", "-i", path)
        self.assertNotIn("Lock wait", done.stdout)

    def test_an_idle_worker_inlined_into_the_librarys_template_is_the_programs(self):
        source = self.folder / "alone.cpp"
        source.write_text("""#include <condition_variable>
            #include <cstdlib>
            #include <ctime>
            #include <thread>
            std::mutex mutex;
            std::condition_variable work;
            int main() {
                std::thread([] { for (std::unique_lock lock(mutex);;) work.wait(lock); }).detach();
                while (clock() < CLOCKS_PER_SEC / 2)
                    for (volatile long i = 0; i < 1000000; i = i + 1) {}
                quick_exit(0);
            }""")
        self.record(self.compile(source, "-O2", "-std=c++17"))
        self.assertTrue(report(self.data)["conclusive"])

    def test_text_page_and_gate(self):
        path = self.recording("locks")[0]
        text = auxc2c("report", "--brief", "-i", path).stdout
        self.assertRegex(text, r"\AThreads waited [\d.]+ s for locks")
        self.assertRegex(text, r"Lock wait on stripes\[\](.|\n)*Holders +100% +hold_stripe")
        auxc2c("report", "--html", self.folder / "waits.html", "-i", path)
        self.assertRegex((self.folder / "waits.html").read_text(),
                         r"Lock wait on Account\.guard(.|\n)*?wait_account")
        accepted = [f"--accept={name}" for name in KINDS]
        for rules, status in (["lock-wait"], 1), (["lock-wait:50"], 0), \
                (["lock-wait", *accepted], 0), (["lock-wait", *accepted[1:]], 1):
            auxc2c("report", "-i", path, "--fail-on", *rules, status=status)
        done = auxc2c("report", "-i", path, "--fail-on=any", status=None)
        self.assertNotEqual(done.returncode, 1)

    def test_the_viewer_leads_to_the_line_that_holds(self):
        Terminal.start(self, recording=self.recording("locks")[0])
        self.expect(r"Waits", r"Lock wait on stripes\[\]", r"Holders +100% +hold_stripe")
        self.press("Enter")
        self.expect(r"Waiters +100% +wait_stripe", without="nested")
        self.press("Down", "Enter")
        self.expect(r"\bcall\b|\bbl\b|MUTEX\(stripe", without="Waiters")

    def test_diff_of_recordings_and_saved_reports(self):
        held, idle = self.recording("locks")[0], self.recording("idle")[0]
        saved, older = self.folder / "held.json", self.folder / "older.json"
        saved.write_text(json.dumps(report(held)))
        unwatched = report(idle)
        unwatched["time"]["blocked"] = None
        older.write_text(json.dumps(unwatched))

        def changes(before, after):
            done = auxc2c("diff", "--json", before, after, status=None)
            waits = json.loads(done.stdout)["waits"]
            self.assertEqual({wait["name"] for wait in waits}, set(KINDS))
            return {"unknown" if wait["unknown"] else wait["change"] for wait in waits
                    }, done.returncode == 1

        self.assertEqual(changes(saved, idle), ({"fixed"}, False))
        self.assertEqual(changes(idle, saved), ({"new"}, True))
        self.assertEqual(changes(held, saved), ({"same"}, False))
        self.assertEqual(changes(older, held), ({"unknown"}, False))
        self.assertRegex(auxc2c("diff", held, idle, status=None).stdout,
                         r"fixed +0\.\d+ s +- +[\d.]+% +- +[\d.]+% +cache\.lock \(lock\)")

    @needs("perf")
    def test_inject_and_archive_carry_them_and_perf_reads_the_file(self):
        path = self.recording("locks")[0]
        waits = report(path)["waits"]
        for command, name in ("inject", "injected.data"), ("archive", "packed.tar.zst"):
            auxc2c(command, "-i", path, "-o", self.folder / name)
            self.assertEqual(report(self.folder / name)["waits"], waits)
        listing = run("perf", "script", "--show-task-events", "-i", path).stdout
        self.assertIn("PERF_RECORD_EXIT", listing)

    def test_a_sleepers_stack_keeps_its_secrets(self):
        self.assertNotIn(b"Zq7#Kx2!", self.recording("idle")[0].read_bytes())

    def test_attached_to_sleepers_and_killed(self):
        program = RecorderCase.start(self, self.program, "locks", 600_000)
        wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == 26, "its threads")
        recorder = RecorderCase.start(self, AUXC2C, "record", "-o", self.data, "-p", program.pid)

        def has_all():
            done = auxc2c("report", "--json", "-i", self.data, status=None)
            return done.returncode == 0 and len(locks(json.loads(done.stdout))) == len(KINDS)

        wait_until(has_all, "the waits")
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
        self.assertEqual(locks(report(self.data)), expected(KINDS))

    def test_unwatched_is_unknown(self):
        self.record("--no-waits", "--", self.program, "locks", 20)
        result = report(self.data)
        self.assertEqual((result["time"]["blocked"], result["waits"]), (None, []))
        done = auxc2c("report", "--fail-on", "lock-wait", "-i", self.data, status=3)
        self.assertIn("Lock waits are unknown", done.stdout)

    def test_a_program_that_may_not_be_traced(self):
        self.folder.chmod(0o777)
        hide = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(0.2)"
        python = shutil.which("python3", path=os.defpath) or sys.executable
        run(shutil.copy(AUXC2C, self.folder), "record", "-o", self.data, "--", python, "-c", hide,
            **(NOBODY if os.getuid() == 0 else {}))
        result = report(self.data)
        self.assertTrue(result["waits_hidden"])
        self.assertIn("right to trace", result["why_waits_unknown"])
        self.assertNotIn("No contention found", auxc2c("report", "-i", self.data).stdout)

    @needs("rustc")
    def test_rust(self):
        program = self.folder / "waits"
        run("rustc", "-O", "-g", PROGRAMS / "waits.rs", "-o", program,
            env=os.environ | {"HOME": harness.USERS_HOME or ""})
        for mode, kinds in ("locks", RUST_KINDS), ("idle", {}):
            self.record("--", program, mode)
            self.assertEqual(locks(report(self.data)), expected(kinds, "waits::"))


if __name__ == "__main__":
    harness.main()
