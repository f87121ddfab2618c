"""The kernel's own count of CPU time, which a recording holds beside its samples."""
import json
import os
import resource
import shutil
import signal
import unittest
from collections import Counter
from pathlib import Path

from harness import AUXC2C, auxc2c, main, may_sample, needs, report, run
from live import NOBODY, RecorderCase, fields, samples, wait_until


class UsageCase(RecorderCase):
    def setUp(self):
        super().setUp()
        self.spenders = self.compile("spenders.c", "-O2")

    def info(self):
        return json.loads(auxc2c("info", "--json", "-i", self.data).stdout)

    def usage(self):
        return self.info()["usage"]

    def ticks(self, in_kernel=(False, True)):
        return sum(sample["period"] for sample in samples(self.data)
                   if (int(sample["ip"], 16) >= 1 << 63) in in_kernel) / 1e9

    def assert_total(self, seconds):
        usage = self.usage()
        self.assertAlmostEqual(usage["user"] + usage["kernel"], seconds, delta=0.03 + seconds / 5)
        return usage


class Launched(UsageCase):
    def test_user_time_is_that_of_the_ticks(self):
        usage = self.assert_total(float(self.record(self.spenders, "user", 0.2).stdout))
        self.assertAlmostEqual(usage["user"], self.ticks(in_kernel=[False]), delta=0.01)
        self.assertGreater(usage["user"], 4 * usage["kernel"])
        self.assertEqual((usage["unrecorded"], usage["cut"]), (0, None))

    def test_the_slow_rate_reaches_old_threads_and_new_ones(self):
        done = self.record("-u", "sh", "-c", f"{self.spenders} user 0.8; {self.spenders} user 0.1")
        self.assert_total(sum(map(float, done.stdout.split())))
        self.assertAlmostEqual(self.usage()["user"], self.ticks(), delta=0.06)
        slow = Counter(sample["tid"] for sample in samples(self.data) if sample["period"] > 2e6)
        self.assertEqual(sum(count > 10 for count in slow.values()), 4, slow)

    def test_kernel_time_is_told_apart(self):
        usage = self.assert_total(float(self.record(self.spenders, "kernel", 0.15).stdout))
        self.assertGreater(usage["kernel"], 4 * usage["user"])

    def test_children_count_even_if_nobody_waits_for_them(self):
        done = self.record("sh", "-c", f"({self.spenders} user 0.15 &) | cat")
        self.assert_total(float(done.stdout))

    def test_only_the_chosen_cpu_counts(self):
        self.record("-C", min(os.sched_getaffinity(0)), self.spenders, "user", 0.2)
        self.assert_total(self.ticks())

    def test_only_the_chosen_stretch_counts(self):
        self.record("--delay", 0.2, "--duration", 0.15, self.spenders, "user", 60)
        self.assertEqual(self.assert_total(self.ticks())["cut"], None)

    @unittest.skipUnless(os.getuid() == 0, "becoming another user needs root")
    def test_ordinary_user_sees_the_time_of_threads_too_short_for_a_tick(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("kernel.perf_event_paranoid is not 2")
        self.folder.chmod(0o777)
        done = run(shutil.copy(AUXC2C, self.folder), "record", "--source", "timer", "-o", self.data,
                   self.spenders, "brief", 0.25, **NOBODY)
        usage = self.assert_total(float(done.stdout))
        self.assertGreater(usage["user"], 0.1 + 2 * self.ticks())


class Attached(UsageCase):
    def check(self, *target):
        self.record(*target, "--duration", 0.3)
        usage = self.usage()
        self.assertAlmostEqual(usage["user"], self.ticks(in_kernel=[False]), delta=0.02)
        self.assertGreater(usage["user"], 0)
        return usage

    def test_process(self):
        usage = self.check("-p", self.start(self.spenders, "user", 60).pid)
        self.assertLess(usage["kernel"], 0.03 + usage["user"] / 3)

    def test_process_with_many_threads(self):
        puppet = self.start(self.compile("puppet.c", "-O2"), "i" * (os.cpu_count() + 8))
        self.order(puppet, "t")
        usage = self.check("-p", puppet.pid)
        self.assertLess(usage["kernel"], 0.03 + usage["user"] / 3)

    def test_whole_machine(self):
        if not may_sample(whole_cpu=True):
            self.skipTest("perf_event_open is not allowed for a whole CPU")
        self.start(self.spenders, "user", 60)
        self.check("-a")


class Cuts(UsageCase):
    def check_cut(self, done, cause):
        usage = self.assert_total(float(done.stdout))
        self.assertEqual((usage["cut"], usage["end_is_missing"]), (cause, False))
        self.assertAlmostEqual(usage["unrecorded"], float(done.stdout) - self.ticks(), delta=0.15)

    def test_size_limit(self):
        done = self.record("-z0", "--max-size", "150K", self.spenders, "user", 0.3)
        self.check_cut(done, "max-size")

    def test_full_disk(self):
        done = self.record("-z0", self.spenders, "user", 0.3, status=2, preexec_fn=lambda:
                           resource.setrlimit(resource.RLIMIT_FSIZE, (150000, 150000)))
        self.check_cut(done, "write-error")

    def test_duration_still_ends_the_program_after_the_size_limit(self):
        self.record("-z0", "--max-size", "64K", "--duration", 0.3, self.spenders, "user", 600)
        self.assertEqual(self.usage()["cut"], "max-size")

    def test_attached_recording_does_not_know_what_came_after(self):
        self.record("-z0", "--max-size", "64K", "-p", self.start(self.spenders, "user", 60).pid)
        self.assertTrue(self.usage()["end_is_missing"])

    @needs("perf")
    def test_loss_at_the_very_end_is_counted(self):
        if int(os.uname().release.split(".")[0]) < 6:
            self.skipTest("the kernel counts such losses from 6.0 on")
        ended = self.folder / "ended"
        recorder = self.start_recorder(
            "--buffer-size", "32K", "sh", "-c",
            f"kill -STOP $PPID; {self.spenders} user 0.15; echo $$ > {ended}")
        wait_until(lambda: ended.exists() and ended.read_text(), "the program")
        shell = Path("/proc") / ended.read_text().strip() / "stat"
        wait_until(lambda: ") Z" in shell.read_text(), "the shell's exit")
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(60), 0)
        self.assertIn("fell behind, and the kernel dropped", recorder.stderr.read())
        self.assertAlmostEqual(self.info()["lost"] / 3203, 0.3 - self.ticks(), delta=0.08)
        self.assertGreater(self.usage()["user"], 3 * self.ticks())
        self.assertRegex(run("perf", "report", "--stats", "-i", self.data).stdout, r"LOST events")

    def test_killed_recorder_gives_the_findings_so_far(self):
        for options in ([], ["-z0"]):
            recorder = self.start_recorder(*options, self.compile("puppet.c", "-O2"), "tt")
            wait_until(lambda: self.data.exists() and self.data.stat().st_size > 10000 and
                       self.info()["records"].get("SAMPLE", 0) > 1000, "samples")
            os.killpg(recorder.pid, signal.SIGKILL)
            recorder.wait()
            self.assertEqual(fields(report(self.data)), {"tally.even", "tally.odd"})
            usage = self.usage()
            self.assertEqual((usage["cut"], usage["end_is_missing"]), ("unfinished", True))
            self.data.unlink()

    def test_truncated_file(self):
        self.record("-z0", self.spenders, "user", 0.1)
        os.truncate(self.data, self.data.stat().st_size // 2)
        usage = self.usage()
        self.assertEqual((usage["cut"], usage["end_is_missing"]), ("damage", True))


if __name__ == "__main__":
    main()
