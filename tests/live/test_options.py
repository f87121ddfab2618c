"""Options of record and run, as perf users type them too, and long build-ids in a recording."""
import json
import re
import shutil
from pathlib import Path

import harness
from harness import auxc2c, needs, run
from live import RecorderCase, samples

CHAIN = ["count", "inner", "middle", "outer", "main"]


@needs("cc")
class Options(RecorderCase):
    def program(self, *flags):
        return self.compile("deep_calls.c", "-O1", "-fomit-frame-pointer", *flags)

    def info(self):
        return json.loads(auxc2c("info", "--json", "-i", self.data).stdout)

    def chains(self):
        chains = [[frame["sym"] for frame in each["callchain"]] for each in samples(self.data)]
        return {tuple(chain[:5]) for chain in chains if chain[0] == "count"}

    def test_dwarf_needs_no_frame_pointers(self):
        for mode, wanted in ("dwarf", CHAIN), ("dwarf,1000", CHAIN[:3]), ("lbr", CHAIN):
            self.record("--call-graph", mode, self.program(), 40)
            self.assertEqual(self.chains(), {tuple(wanted)}, mode)

    @needs("perf")
    def test_perf_unwinds_to_the_same_places(self):
        def frames(*command):
            text = run(*command, "-i", self.data, "-F", "ip,sym").stdout
            # perf 6.1 gives the place in the file, and 6.12 that in memory.
            # It may fail to unwind a stray tick in the loader, so only the loop's chains count.
            text = "\n\n".join(chain for chain in text.split("\n\n") if " count\n" in chain)
            return re.findall(rf"^\s+\w*(\w\w\w) ({'|'.join(CHAIN)})$", text, re.M)
        self.record("--call-graph=dwarf", self.program(), 40)
        ours = frames(harness.AUXC2C, "script")
        self.assertEqual({name for _, name in ours}, set(CHAIN))
        self.assertEqual(ours, frames("perf", "script", "--no-inline"))

    def test_run_tells_a_way_to_record_from_a_way_to_show(self):
        words = "run", "--source", "timer", "-o", self.data
        auxc2c(*words, "--call-graph", "dwarf", "--", self.program(), 40)
        self.assertEqual(self.chains(), {tuple(CHAIN)})
        self.assertIn("Trace Event Information",
                      auxc2c(*words, "--call-graph=folded", self.program(), 40).stdout)
        self.assertIn("fp, dwarf", self.record("--call-graph", "drawf", "true", status=2).stderr)

    def test_a_page_on_standard_output_has_it_to_itself(self):
        done = auxc2c("run", "--source", "timer", "-o", self.data, "--html", "-", "echo", "noise")
        self.assertRegex(done.stdout, "(?i)^<!doctype html>")
        self.assertIn("noise\n", done.stderr)

    def test_a_level_of_compression(self):
        self.record("-z", 3, self.program(), 20)
        self.assertTrue(self.info()["compressed"])

    def test_the_highest_frequency(self):
        limit = int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
        self.assertNotIn("allows no more", self.record("-F", "max", "true").stderr)
        self.assertEqual(self.info()["events"][0]["period"], 10**9 // limit)

    def test_times_with_units(self):
        for time in "100ms", "0.001m40ms":
            done = self.record("--duration", time, "sleep", 100)
            self.assertGreaterEqual(float(re.search(r"in ([\d.]+) s", done.stderr)[1]), 0.1)
        self.record("--duration", "1m", "sh", "-c", f"sleep 1.1; touch {self.data}.ended")
        self.assertTrue(Path(f"{self.data}.ended").exists())

    def test_debuginfod_is_asked_for_the_whole_of_a_long_build_id(self):
        whole = bytes(range(32, 64)).hex()
        program = self.program(f"-Wl,--build-id=0x{whole}")
        self.record(program, 20)
        served = self.folder / "served"
        (served / "buildid" / whole).mkdir(parents=True)
        shutil.move(program, served / "buildid" / whole / "executable")
        elsewhere = {"HOME": str(served), "DEBUGINFOD_URLS": served.as_uri()}
        done = auxc2c("script", "-F", "ip,sym", "-i", self.data, env=elsewhere)
        self.assertIn(" count\n", done.stdout)


if __name__ == "__main__":
    harness.main()
