"""Launching a program: what passes through, how a recording ends, and what it leaves."""
import json
import os
import pty
import resource
import shutil
import signal
import sys
import unittest

from harness import AUXC2C, auxc2c, main, needs, report, run
from live import NOBODY, RecorderCase, fields, records, samples

BOTH = {"tally.even", "tally.odd"}


class PassingThrough(RecorderCase):
    def test_input_output_and_status(self):
        done = self.record("--", "sh", "-c", "cat; echo oops >&2; exit 7", input="in", status=7)
        self.assertEqual(done.stdout, "in")
        self.assertTrue(done.stderr.startswith("oops\n"))
        self.assertGreater(records(self.data)["MMAP2"], 0)

    def test_death_by_signal(self):
        self.record("--", "sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL)

    def test_limits_signals_and_descriptors_are_untouched(self):
        def unusual():
            resource.setrlimit(resource.RLIMIT_NOFILE,
                               (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

        for probe in (["grep", "-hE", "^Sig[BI]|^Max", "/proc/self/status", "/proc/self/limits"],
                      ["ls", "/proc/self/fd"]):
            self.assertEqual(self.record("--", *probe, preexec_fn=unusual).stdout,
                             run(*probe, preexec_fn=unusual).stdout)

    def test_what_cannot_start_leaves_the_old_recording(self):
        self.data.write_text("precious")
        self.assertIn("not found", self.record("--", "no-such-program", status=127).stderr)
        self.record("--", self.data, status=126)
        self.record("--", self.folder, status=126)
        for options in (["-p", "4194304"], ["-C", "60000"], ["--cgroup", "no/such"], [],
                        ["--max-size", "much", "true"], ["--source", "sundial", "true"]):
            self.record(*options, status=2)
        self.assertEqual(self.data.read_text(), "precious")
        self.record("--", "true")
        self.assertEqual(self.data.with_name(self.data.name + ".old").read_text(), "precious")
        self.assertEqual(self.data.stat().st_mode & 0o777, 0o600)

    def test_program_does_not_run_if_the_output_cannot_be_made(self):
        done = auxc2c("record", "-o", self.folder / "no/such", "--", "echo", "ran", status=2)
        self.assertEqual(done.stdout, "")


class Ending(RecorderCase):
    def setUp(self):
        super().setUp()
        self.puppet = self.compile("puppet.c", "-O2")

    def assert_whole(self):
        done = auxc2c("info", "--json", "-i", self.data)
        self.assertEqual(done.stderr, "")
        self.assertGreater(json.loads(done.stdout)["records"]["SAMPLE"], 100)

    def test_sigterm_is_passed_on(self):
        recorder = self.start_recorder("--", self.puppet, "t")
        self.wait_for_samples(200)
        recorder.terminate()
        self.assertEqual(recorder.wait(60), 128 + signal.SIGTERM)
        self.assert_whole()

    def test_ctrl_c_reaches_the_program_once(self):
        counter = ("import signal, time\n"
                   "seen = []\n"
                   "signal.signal(signal.SIGINT, lambda *_: seen.append(1))\n"
                   "while not seen: pass\n"
                   "time.sleep(0.2)\n"
                   "raise SystemExit(10 + len(seen))")
        pid, terminal = pty.fork()
        if pid == 0:
            os.execv(AUXC2C, [AUXC2C, "record", "--source", "timer", "-o", self.data,
                              sys.executable, "-c", counter])
        self.wait_for_samples(1000)
        os.write(terminal, b"\x03")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 11)
        os.close(terminal)
        self.assert_whole()

    def test_killed_recorder_leaves_its_samples(self):
        recorder = self.start_recorder("--", self.puppet, "t")
        self.wait_for_samples(200)
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
        self.assertGreater(records(self.data)["SAMPLE"], 100)

    def test_delay_and_duration(self):
        recorder = self.start_recorder("--delay", "0.1", "--duration", "0.3", self.puppet, "tt")
        self.assertEqual(recorder.wait(60), 0)
        self.assertEqual(fields(report(self.data)), BOTH)

    def test_size_limit_stops_the_recording_but_not_the_program(self):
        done = self.record("--max-size", "64K", "-F", 20000, "sh", "-c",
                           f"{self.puppet} ttsq; echo finished")
        self.assertIn("finished", done.stdout)
        self.assertLessEqual(self.data.stat().st_size, 64 << 10)
        self.assertIn("--max-size", " ".join(report(self.data)["warnings"]))

    def test_full_disk(self):
        done = self.record("-F", 20000, "--", self.puppet, "ttsq", status=2, preexec_fn=lambda:
                           resource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000)))
        self.assertIn("cannot write", done.stderr)
        self.assertGreater(records(self.data)["SAMPLE"], 10)

    def test_lost_samples_are_told_twice(self):
        stall = f"{self.puppet} tssq & kill -STOP $PPID; sleep 0.3; kill -CONT $PPID; wait"
        done = self.record("--buffer-size", "32K", "--", "sh", "-c", stall)
        self.assertIn("fell behind, and the kernel dropped", done.stderr)
        self.assertGreater(report(self.data)["totals"]["lost"], 0)

    def test_rate_is_clamped(self):
        self.assertIn("perf_event_max_sample_rate", self.record("-F", "99000000", "true").stderr)


class Result(RecorderCase):
    def test_child_processes_are_followed(self):
        done = self.record("--", "sh", "-c", f"{self.compile('puppet.c', '-O2')} tfsq; true")
        self.assertLessEqual(set(map(int, done.stdout.split())),
                             {sample["tid"] for sample in samples(self.data)})

    @needs("perf")
    def test_perf_reads_it(self):
        for options in ([], ["-g"], ["-z0"], ["-C", min(os.sched_getaffinity(0))]):
            self.record(*options, "--", self.compile("puppet.c", "-O2"), "tsq")
            lines = run("perf", "script", "-G", "-F", "ip,sym", "-i", self.data).stdout.splitlines()
            self.assertEqual(len(lines), records(self.data)["SAMPLE"])
            self.assertGreater(sum(line.endswith(" work") for line in lines), len(lines) / 2)
        self.assertIn("puppet", run("perf", "buildid-list", "-i", self.data).stdout)

    def test_run_keeps_json_clean_and_passes_on_failure(self):
        done = auxc2c("run", "--source", "timer", "--json", "-o", self.data, "--", "sh", "-c",
                      f"{self.compile('puppet.c', '-O2')} ttsq; echo noise; exit 5", status=5)
        self.assertEqual(fields(json.loads(done.stdout)), BOTH)
        self.assertIn("noise", done.stderr)
        self.assertTrue(self.data.exists())


@unittest.skipUnless(os.getuid() == 0, "becoming another user needs root")
class Unprivileged(RecorderCase):
    def setUp(self):
        super().setUp()
        with open("/proc/sys/kernel/perf_event_paranoid") as setting:
            if int(setting.read()) != 2:
                self.skipTest("kernel.perf_event_paranoid is not 2")
        self.folder.chmod(0o777)
        self.copy = shutil.copy(AUXC2C, self.folder)

    def as_nobody(self, command, *arguments, **options):
        return run(self.copy, command, "--source", "timer", "-o", self.data, *arguments, **NOBODY,
                   **options)

    def test_run_without_any_locked_memory(self):
        done = self.as_nobody("run", "--json", self.compile("puppet.c", "-O2"), "ttsq", preexec_fn=
                              lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
        self.assertEqual(fields(json.loads(done.stdout)), BOTH)

    def test_refusals_give_the_cause(self):
        for target, cause in ((["-a"], "perf_event_paranoid=0"),
                              (["-p", os.getpid()], "another user")):
            done = self.as_nobody("record", *target, "--duration", "0.1", status=2)
            self.assertIn("perf_event_open", done.stderr)
            self.assertIn(cause, done.stderr)
            self.assertFalse(self.data.exists())


if __name__ == "__main__":
    main()
