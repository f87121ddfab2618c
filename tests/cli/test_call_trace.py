"""--call-trace, --call-ret-trace and the field callindent give what perf gives."""
import json
import re

from harness import SHARED, auxc2c, main, needs, needs_shared, perf_version, run
from pt_traces import TIMED, PtCase

FLAGS = ("--call-trace", "--call-ret-trace")


def both(path, *words):
    """Later than 6.1, perf gives the thread's id two more columns."""
    theirs = run("perf", "script", "-f", "-i", path, *words).stdout
    if perf_version() > (6, 1):
        theirs = re.sub(r"(?m)^(.{17})?  (?=[ \d]{4}\d )", r"\1", theirs)
    return auxc2c("script", "-i", path, *words).stdout.splitlines(), theirs.splitlines()


def margin(line):
    return len(re.search(r"\t( *)", line)[1])


@needs("perf")
class CallTrace(PtCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.traces = cls.record("pt_flow.c", {
            "timed": TIMED, "untimed": "branch", "interrupted": TIMED + "interrupt_period=700",
            "moving": TIMED + "cpus=2 migrate_period=1000"}, "compute")

    def test_the_lines_are_perfs(self):
        """Up to the C library, of whose several names for one function perf prefers others."""
        own_fields = ("--itrace=cr", "-F", "tid,ip,addr,callindent")
        for name in ("timed", "untimed", "interrupted"):
            for words in (FLAGS[:1], FLAGS[1:], own_fields):
                with self.subTest(name=name, words=words):
                    ours, theirs = both(self.traces[name], *words)
                    own = next(i for i, line in enumerate(ours) if "qsort" in line)
                    self.assertGreater(own, 150)
                    self.assert_same(ours[:own], theirs[:own])
                    self.assertEqual(len(ours), len(theirs))

    def test_the_depth_is_perfs_throughout(self):
        ours, theirs = ([margin(line) for line in lines if "(/" in line and "call " not in line]
                        for lines in both(self.traces["interrupted"], "--call-ret-trace"))
        self.assert_same(ours, theirs)

    def depths(self, name, *words):
        text = auxc2c("script", "-i", self.traces[name], "--itrace=c", "--json", "-F",
                      "flags,callindent", *words).stdout
        return [row["callindent"] for row in map(json.loads, text.splitlines())
                if row["flags"] == "call"]

    def test_moving_and_filters_leave_the_depth_alone(self):
        depths = self.depths("timed")
        self.assertEqual(max(depths), 82)
        self.assertEqual(self.depths("moving"), depths)
        self.assertEqual(self.depths("timed", "--itrace=cs100"), depths[100:])
        self.assertEqual(self.depths("timed", "-S", "descend")[-80:], list(range(3, 83)))

    @needs_shared
    def test_real_recordings(self):
        """Their binaries are not published, so interrupts are their only calls."""
        for flag in FLAGS:
            ours, theirs = ({re.sub(r" \[\d+\]", "", line).rstrip() for line in lines}
                            for lines in both(SHARED / "traces/pt/perf.data.intel_pt-4.14", flag))
            calls = [{line for line in lines if "ld-2.23" in line} for lines in (ours, theirs)]
            self.assertIn(min(calls[1]), calls[0])
            self.assertEqual(*({line for line in lines if "psb offs" in line or "cbr:" in line}
                               for lines in (ours, theirs)))
            self.assertEqual({margin(line) for line in calls[0]}, {4})


if __name__ == "__main__":
    main()
