"""Memory and code of which the kernel's records say nothing, or something that no longer holds."""
import os
import platform
import unittest
from pathlib import Path

from harness import SHARED, main, may_sample, needs, needs_shared, report, run
from live import RecorderCase, fields, records, samples, wait_until

DEFAULTS = SHARED / "workloads" / "defaults"
BOTH = {"tally.even", "tally.odd"}


class SpacesCase(RecorderCase):
    def verdicts(self, *command):
        self.record("--", *command)
        self.assertGreater(records(self.data)["SAMPLE"], 300)
        return [finding["verdict"] for finding in report(self.data)["findings"]]

    def spaces(self, way, seconds=0.3):
        return self.compile("spaces.c", "-O2"), way, seconds


class MovedMemory(SpacesCase):
    def test_shared_segment_is_followed(self):
        for way in ("moved", "late"):
            self.assertEqual(self.verdicts(*self.spaces(way)), ["false-sharing"], way)

    def test_private_memory_does_not_take_on_what_was_there_before(self):
        self.assertEqual(self.verdicts(*self.spaces("stale")), [])

    @needs("perf")
    def test_perf_reads_the_added_records(self):
        self.record("--", *self.spaces("late", 0.2))
        done = run("perf", "script", "--show-mmap-events", "-i", self.data)
        self.assertEqual(done.stdout.count("/dev/zero"), 3)
        self.assertNotIn("out of order", done.stderr)

    @needs_shared
    def test_grown_segment(self):
        program = self.compile(DEFAULTS / "shared_mremap.c", "-O2")
        self.assertEqual(self.verdicts(program), ["false-sharing"])

    @needs_shared
    def test_reallocated_table(self):
        program = self.compile(DEFAULTS / "stale_shared_mapping.c", "-O2")
        self.assertEqual(self.verdicts(program), [])


class OneSpace(SpacesCase):
    def test_processes_with_one_address_space(self):
        self.assertEqual(self.verdicts(*self.spaces("cloned")), ["false-sharing"])
        self.assertEqual(fields(report(self.data)), BOTH)

    def test_processes_with_two(self):
        self.assertEqual(self.verdicts(*self.spaces("forked")), [])

    def test_processes_that_were_already_running(self):
        parent = self.start(*self.spaces("cloned", 60))
        wait_until(lambda: run("grep", "-ls", f"^PPid:.{parent.pid}$",
                               *Path("/proc").glob("[0-9]*/status"), status=None).stdout, "a child")
        self.record("-p", parent.pid, "-F", 3203, "--duration", 0.3)
        self.assertEqual(fields(report(self.data)), BOTH)


class BriefThreads(SpacesCase):
    def test_they_are_sampled_where_whole_cpus_may_be(self):
        if not may_sample(whole_cpu=True):
            self.skipTest("perf_event_open is not allowed for a whole CPU")
        bystander = self.start(self.compile("puppet.c", "-O2"))
        os.setpriority(os.PRIO_PROCESS, bystander.pid, 19)
        self.order(bystander, "t")
        self.record(self.compile("spenders.c", "-O2"), "brief", 0.4)
        ticks = samples(self.data)
        self.assertGreater(len(ticks), 0.4 * 3203 * 0.8)
        self.assertEqual(len({tick["pid"] for tick in ticks}), 1)
        self.assertEqual(fields(report(self.data)), BOTH)


@needs_shared
@unittest.skipUnless(platform.machine() == "x86_64", "the program is x86-64")
class GeneratedCode(SpacesCase):
    def test_code_is_read_after_the_main_thread_has_exited(self):
        done = self.record(self.compile(DEFAULTS / "jit_main_exits.c", "-O2"))
        os.unlink(done.stdout.strip())
        result = report(self.data)
        self.assertEqual([finding["verdict"] for finding in result["findings"]], ["false-sharing"])
        self.assertIn("Right::Add", str(result["lines"]))


if __name__ == "__main__":
    main()
