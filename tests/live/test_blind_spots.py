"""A recording that missed a part of the run says so, with the cause, and passes no gate."""
import json
import os
import resource
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import AUXC2C, PROGRAMS, SHARED, auxc2c, main, needs, needs_shared, run
from live import NOBODY, RecorderCase, wait_until

DEFAULTS = SHARED / "workloads" / "defaults"
GATE = ("--fail-on", "false-sharing:5")


class BlindCase(RecorderCase):
    def assert_blind(self, what, least_share, *options):
        """Gives the report."""
        done = auxc2c("report", "--json", *GATE, *options, "-i", self.data, status=3)
        result = json.loads(done.stdout)
        self.assertEqual((result["findings"], result["conclusive"]), ([], False))
        spots = [spot for spot in result["blind_spots"] if spot["what"] == what]
        self.assertTrue(spots and all(spot["remedy"] for spot in spots), result["blind_spots"])
        if least_share:
            self.assertGreater(sum(spot["share"] for spot in spots), least_share)
        return result


@needs_shared
class MissingEnd(BlindCase):
    """The program shares nothing at first, and then falsely shares a line."""

    def setUp(self):
        super().setUp()
        self.phase = self.compile(DEFAULTS / "phase.c", "-O2")

    def test_the_harmless_part_alone_passes(self):
        self.record(self.phase, 0.3, 0, 0)
        auxc2c("report", *GATE, "-i", self.data)

    def test_stopped_recorder(self):
        if int(os.uname().release.split(".")[0]) < 6:
            self.skipTest("the kernel counts such losses from 6.0 on")
        recorder = self.start_recorder("--buffer-size", "128K", "sh", "-c",
                                       f"kill -STOP $PPID; echo $$; exec {self.phase} 0.3 0.3 0")
        status = Path("/proc") / recorder.stdout.readline().strip() / "stat"
        wait_until(lambda: ") Z" in status.read_text(), "the program's end")
        recorder.send_signal(signal.SIGCONT)
        self.assertEqual(recorder.wait(60), 0)
        self.assertGreater(self.assert_blind("lost", 0.3)["totals"]["lost"], 0)

    def test_size_limit(self):
        self.record("-z0", "--max-size", "250K", self.phase, 0.3, 0.3, 0)
        self.assert_blind("not-recorded", 0.3)

    def test_file_size_limit(self):
        self.record("-z0", self.phase, 0.3, 0.3, 0, status=2, preexec_fn=lambda:
                    resource.setrlimit(resource.RLIMIT_FSIZE, (250000, 250000)))
        self.assert_blind("not-recorded", 0.3)

    def test_killed_recorder(self):
        recorder = self.start_recorder(self.phase, 60, 60, 0)
        self.wait_for_samples(1000)
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
        self.assert_blind("not-recorded", None)


class UnseenTime(BlindCase):
    @needs_shared
    def test_threads_that_hardly_run_at_once_never_pass(self):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        for cpu in cpus:
            # In this session: where sessions are scheduled as groups, nice counts only within one.
            loop = subprocess.Popen(["sh", "-c", "while :; do :; done"])
            self.addCleanup(loop.wait)
            self.addCleanup(loop.kill)
            os.sched_setaffinity(loop.pid, {cpu})

        def step_back():
            os.sched_setaffinity(0, cpus)
            os.nice(10)

        done = auxc2c("run", "--source", "timer", "--json", *GATE, "-o", self.data, "--",
                      self.compile(DEFAULTS / "fs.c", "-O2"), 1, preexec_fn=step_back, status=None)
        self.assertIn(done.returncode, (1, 3), done.stdout)

    @needs_shared
    def test_threads_that_never_run_at_once(self):
        self.record("taskset", "-c", min(os.sched_getaffinity(0)),
                    self.compile(DEFAULTS / "fs.c", "-O2"), 0.3)
        self.assert_blind("not-concurrent", 0.5)

    @needs("go")
    def test_goroutines_that_take_turns_on_one_thread(self):
        """The runtime's other threads sleep meanwhile, which shows nothing of the program."""
        for name, flags in ("named", "-w"), ("stripped", "-s -w"):
            run("go", "build", f"-ldflags={flags}", "-o", self.folder / name,
                PROGRAMS / "goroutines.go")
            self.record("env", "GOMAXPROCS=1", self.folder / name, "go-shards")
            self.assert_blind("not-concurrent", 0.5)

    @needs_shared
    def test_kernel_time(self):
        self.record("--all-user", "--duration", 0.4,
                    self.compile(DEFAULTS.parent / "traps.c", "-O2"), "kernel")
        self.assertGreater(self.assert_blind("kernel", 0.5)["time"]["kernel"], 0)

    @unittest.skipUnless(os.getuid() == 0, "becoming another user needs root")
    def test_threads_too_short_for_a_tick(self):
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
            self.skipTest("kernel.perf_event_paranoid is not 2")
        self.folder.chmod(0o777)
        run(shutil.copy(AUXC2C, self.folder), "record", "--source", "timer", "-o", self.data,
            self.compile("spenders.c", "-O2"), "brief", 0.25, **NOBODY)
        self.assert_blind("not-recorded", 0.3)

    @needs_shared
    def test_rebuilt_library_is_found_in_the_cache_or_else_unseen(self):
        def build(name):
            run("cc", "-O2", "-g", "-shared", "-fPIC", f"-DNAME={name}", "-DF1=a", "-DF2=b",
                "-DFN=work", DEFAULTS / "plug.c", "-o", self.folder / "libp.so")

        build("apple")
        self.record(self.compile(DEFAULTS / "withlib.c", "-O2", f"-L{self.folder}", "-lp",
                                 f"-Wl,-rpath,{self.folder}", name="withlib"))
        build("berry")
        done = auxc2c("report", "--json", *GATE, "-i", self.data, status=1)
        self.assertEqual([each["name"] for each in json.loads(done.stdout)["findings"]], ["apple"])
        shutil.rmtree(self.folder / ".debug")
        self.assert_blind("unresolved", 0.2)


if __name__ == "__main__":
    main()
