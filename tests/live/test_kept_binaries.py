"""Binaries that change, the cache that keeps them, and two runs at once."""
import json
import os
import shutil
import signal

from harness import AUXC2C, auxc2c, main, needs, report, run
from live import RecorderCase, fields, records, wait_until

NO_ID = "-Wl,--build-id=none"


def both(*names):
    return {f"{name}.{field}" for name in names for field in ("even", "odd")}


class PluginCase(RecorderCase):
    def setUp(self):
        super().setUp()
        self.home = self.folder / self.id()
        self.home.mkdir()
        os.environ["HOME"] = str(self.home)
        self.cache = self.home / ".debug"
        self.host = self.compile("plugin_host.c", "-O2", "-Wl,--no-as-needed", "-ldl")
        self.plugin = self.home / "plugin.so"

    def build(self, name, *flags):
        return self.compile("plugin_host.c", "-O2", "-shared", "-fPIC", f"-DTALLY={name}", *flags)

    def install(self, name, *flags):
        """As a linker does it: the new file is another inode."""
        self.plugin.unlink(missing_ok=True)
        shutil.copy(self.build(name, *flags), self.plugin)


class Changes(PluginCase):
    def test_rebuilt_after_the_run(self):
        for flags in ([], [NO_ID]):
            self.install("apple", *flags)
            self.record(self.host, self.plugin)
            self.install("berry", *flags)
            self.assertEqual(fields(report(self.data)), both("apple"))

    def test_large_binary_rebuilt_after_the_run(self):
        self.install("apple")
        os.truncate(self.plugin, 20 << 20)
        self.record(self.host, self.plugin)
        self.install("berry")
        self.assertEqual(fields(report(self.data)), both("apple"))

    def test_overwritten_in_place_during_the_run(self):
        for flags in ([], [NO_ID]):
            self.install("apple", *flags)
            swap = f"!cp {self.build('berry', *flags)} {self.plugin}"
            self.record(self.host, self.plugin, swap, self.plugin)
            self.assertEqual(fields(report(self.data)), both("apple", "berry"))

    def test_overwritten_before_the_recorder_looked_gives_no_wrong_name(self):
        self.install("apple", NO_ID)
        self.record("sh", "-c", f"kill -STOP $PPID; {self.host} {self.plugin}; "
                                f"cp {self.build('berry', NO_ID)} {self.plugin}; kill -CONT $PPID")
        result = report(self.data)
        self.assertEqual(result["findings"], [])
        self.assertFalse(result["conclusive"])
        self.assertIn("overwritten", " ".join(result["warnings"]))

    def test_rebuilt_after_the_recorder_was_killed(self):
        self.install("apple", NO_ID)
        recorder = self.start_recorder(self.host, *[self.plugin] * 100)
        self.wait_for_samples(1000)
        os.killpg(recorder.pid, signal.SIGKILL)
        recorder.wait()
        self.install("berry", NO_ID)
        self.assertEqual(fields(report(self.data)), both("apple"))


class Cache(PluginCase):
    def kept(self, name):
        return list(self.cache.glob(f"**/{name}/*/elf"))

    def age(self, copy):
        """Makes it the longest unused, and too large to stay."""
        os.truncate(copy, 3 << 30)
        for stamp in copy.parent.glob("*.auxc2c"):
            os.utime(stamp, (0, 0))

    def record_another(self):
        self.install("berry")
        self.record(self.host, self.plugin)

    def record_first(self):
        first = self.home / "first.so"
        shutil.copy(self.build("apple"), first)
        self.record(self.host, first)
        (copy,) = self.kept("first.so")
        return first, copy

    def test_old_copies_go_and_foreign_files_stay(self):
        _, copy = self.record_first()
        self.age(copy)
        foreign = self.cache / ".build-id" / "00" / "11" / "elf"
        foreign.parent.mkdir(parents=True)
        foreign.touch()
        self.age(foreign)
        self.record_another()
        self.assertFalse(copy.parent.parent.exists())
        self.assertTrue(all(link.exists() for link in self.cache.glob(".build-id/*/*")))
        self.assertTrue(foreign.exists())
        self.assertEqual(len(self.kept("plugin.so")), 1)

    def test_only_copy_stays(self):
        first, copy = self.record_first()
        self.record(self.host, first, f"!rm {first}")
        self.age(copy)
        self.record_another()
        self.assertTrue(copy.exists())

    @needs("perf")
    def test_perf_finds_a_copy_and_what_it_adds_stays(self):
        first, copy = self.record_first()
        run("perf", "buildid-cache", "--add", first)
        first.unlink()
        self.assertIn("bump", run("perf", "script", "-F", "ip,sym", "-i", self.data).stdout)
        self.age(copy)
        self.record_another()
        self.assertTrue(copy.exists())

    def test_cache_that_cannot_be_written_is_no_trouble(self):
        self.cache.touch()
        self.install("apple")
        self.assertNotIn("warning", self.record(self.host, self.plugin).stderr)


class OneFolder(PluginCase):
    def start_run(self, name):
        return self.start(AUXC2C, "run", "--source", "timer", "--json", "--", self.host,
                          self.build(name), "!read line", cwd=self.home)

    def test_each_run_reports_on_what_it_recorded(self):
        runs, paths = {}, {"apple": self.home / "perf.data", "berry": self.home / "perf.data.2"}
        for name, path in paths.items():
            runs[name] = self.start_run(name)
            wait_until(lambda: path.exists() and path.stat().st_size > 1000 and
                       records(path).get("SAMPLE", 0) > 400, "samples", pause=0.1)
        self.assertIn("another auxc2c",
                      auxc2c("record", "-o", paths["apple"], "true", status=2).stderr)
        for name, path in paths.items():
            output, _ = runs[name].communicate("\n", timeout=60)
            self.assertEqual(json.loads(output)["first_time"], report(path)["first_time"])
            self.assertIn(self.build(name).name, auxc2c("script", "-i", path).stdout)


if __name__ == "__main__":
    main()
