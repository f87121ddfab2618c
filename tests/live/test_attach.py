"""Recording what is already running: processes, cgroups, CPUs and containers."""
import json
import os
import shutil
import signal
import unittest
from pathlib import Path

from harness import auxc2c, main, may_sample, needs, report, run
from live import RecorderCase, fields, samples

needs_root = unittest.skipUnless(os.getuid() == 0, "needs root")
BOTH = {"tally.even", "tally.odd"}


class AttachCase(RecorderCase):
    def start_puppet(self):
        return self.start(self.compile("puppet.c", "-O2"))

    def attach(self, *arguments):
        if "-p" not in arguments and not may_sample(whole_cpu=True):
            self.skipTest("perf_event_open is not allowed for a whole CPU")
        recorder = self.start_recorder(*arguments)
        self.assertIn("Ctrl-C", recorder.stderr.readline())
        return recorder

    def stop(self, recorder):
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(60), 0)

    def sampled(self, key):
        return {sample[key] for sample in samples(self.data)}


class Processes(AttachCase):
    idle_threads = 0

    def start_puppet(self):
        return self.start(self.compile("puppet.c", "-O2"), "i" * self.idle_threads)

    def test_threads_and_descendants_old_and_new(self):
        puppet, other, bystander = (self.start_puppet() for _ in range(3))
        self.order(bystander, "t")
        workers = {self.order(puppet, "t"), self.order(puppet, "f"), self.order(other, "t")}
        recorder = self.attach("-p", f"{puppet.pid},{other.pid}")
        workers |= {self.order(puppet, "t"), self.order(puppet, "f")}
        outsider = self.order(bystander, "f")
        self.wait_for_samples(1000)
        self.stop(recorder)
        self.assertLessEqual(workers, self.sampled("tid"))
        self.assertFalse({bystander.pid, outsider} & self.sampled("pid"))
        self.assertIsNone(puppet.poll())

    def test_ends_with_the_process(self):
        puppet = self.start_puppet()
        self.order(puppet, "t"), self.order(puppet, "t")
        recorder = self.attach("-p", puppet.pid)
        self.wait_for_samples(1000)
        puppet.stdin.close()
        self.assertEqual(recorder.wait(60), 0)
        self.assertEqual(fields(report(self.data)), BOTH)

    def test_command_only_sets_the_end(self):
        puppet = self.start_puppet()
        self.order(puppet, "t")
        self.record("-p", puppet.pid, "--", "sleep", "0.1")
        self.assertEqual(self.sampled("pid"), {puppet.pid})


@needs_root
class ManyThreads(Processes):
    """Here the timer runs on whole CPUs, and the recorder picks out the target's records."""
    idle_threads = os.cpu_count() + 8


@needs_root
class WholeCpus(AttachCase):
    def test_one_cpu(self):
        puppet = self.start_puppet()
        first, _ = self.order(puppet, "t"), self.order(puppet, "t")
        cpu = min(os.sched_getaffinity(0))
        recorder = self.attach("-C", cpu)
        self.wait_for_samples()
        self.wait_for_samples()
        self.stop(recorder)
        self.assertEqual(self.sampled("cpu"), {cpu})
        self.assertIn(first, self.sampled("tid"))

    def make_cgroup(self):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        roots = ([m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]] +
                 [m[1] for m in mounts if m[2] == "cgroup2"])
        try:
            folder = Path(roots[0]) / f"auxc2c-test-{os.getpid()}"
            folder.mkdir()
        except (IndexError, OSError):
            self.skipTest("cannot make a cgroup")
        self.addCleanup(folder.rmdir)
        return folder

    def test_cgroup_with_a_process_that_joins_later(self):
        cgroup = self.make_cgroup()
        puppet, bystander = self.start_puppet(), self.start_puppet()
        self.order(puppet, "t"), self.order(puppet, "t"), self.order(bystander, "t")
        recorder = self.attach("--cgroup", cgroup.name)
        (cgroup / "cgroup.procs").write_text(str(puppet.pid))
        self.wait_for_samples(1200)
        self.stop(recorder)
        self.assertEqual(self.sampled("pid"), {puppet.pid})
        self.assertEqual(fields(report(self.data, "--cgroup", "/" + cgroup.name)), BOTH)
        usage = json.loads(auxc2c("info", "--json", "-i", self.data).stdout)["usage"]
        ticks = sum(sample["period"] for sample in samples(self.data)) / 1e9
        self.assertAlmostEqual(usage["user"] + usage["kernel"], ticks, delta=ticks / 4)


@needs("unshare", "pivot_root", "objcopy")
class Containers(AttachCase):
    def setUp(self):
        super().setUp()
        self.unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        self.unshare += ["--map-root-user"] if os.getuid() else []
        if run(*self.unshare, "true", status=None).returncode:
            self.skipTest("cannot make namespaces")
        self.cache = ["--buildid-dir", self.folder / f"{self.id()}.cache"]

    def make_root(self, name, *flags):
        """A root folder with only /app in it, whose counters are called `name`."""
        root = self.folder / name
        (root / "old").mkdir(parents=True)
        shutil.copy(self.compile("puppet.c", "-O2", "-static", f"-DTALLY={name}", *flags),
                    root / "app")
        return root

    def container(self, root, script):
        return [*self.unshare, "sh", "-c",
                f"mount --bind {root} {root} && cd {root} && pivot_root . old && exec /app {script}"]

    def test_deleted_binary_is_reported_after_the_container_has_gone(self):
        root = self.make_root("inside")
        container = self.start(*self.container(root, ""))
        inner = {self.order(container, "t"), self.order(container, "t")}
        (root / "app").unlink()
        recorder = self.attach("-p", container.pid, *self.cache)
        self.wait_for_samples(1000)
        container.stdin.close()
        self.assertEqual(recorder.wait(60), 0)
        shutil.rmtree(root)
        result = report(self.data, *self.cache)
        self.assertEqual(fields(result), {"inside.even", "inside.odd"})
        self.assertEqual({(thread["inner_pid"], thread["inner_tid"])
                          for thread in result["lines"][0]["threads"]}, {(1, tid) for tid in inner})
        self.assertFalse(inner & self.sampled("tid"))

    def test_one_path_is_another_binary_in_each_container(self):
        split, unmarked = self.make_root("split"), self.make_root("bare", "-Wl,--build-id=none")
        run("objcopy", "--only-keep-debug", "app", "app.debug", cwd=split)
        run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app", cwd=split)
        roots = [split, unmarked, self.make_root("plain")]
        script = "; ".join(f"{' '.join(words[:-1])} '{words[-1]}'"
                           for words in (self.container(root, "ttsq") for root in roots))
        self.record(*self.cache, "--", "sh", "-c", script)
        for root in roots:
            shutil.rmtree(root)
        self.assertEqual(fields(report(self.data, *self.cache)),
                         {f"{root.name}.{field}" for root in roots for field in ("even", "odd")})


if __name__ == "__main__":
    main()
