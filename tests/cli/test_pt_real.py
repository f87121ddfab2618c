"""Recordings from real Intel CPUs give the packets, payloads and times that perf finds."""
import re

from harness import SHARED, auxc2c, main, needs, needs_shared, run
from pt_traces import PtCase, perf_script, script

SKYLAKE = SHARED / "traces/pt/perf.data.intel_pt-4.14"
PIPED = SHARED / "traces/pt/perf.data.piped.intel_pt-4.14"
IN_SAMPLES = SHARED / "traces/pt/memgaze/ubench-500k_O3.data"


def packets(text):
    return re.findall(r"^\.  [0-9a-f]{8}:.*", text, re.MULTILINE)


@needs_shared
@needs("perf")
class Real(PtCase):
    def test_packets(self):
        for path in (SKYLAKE, PIPED, IN_SAMPLES):
            with self.subTest(path.name):
                theirs = run("perf", "report", "-f", "-D", "-i", "-" if path == PIPED else path,
                             input=path.read_bytes() if path == PIPED else b"",
                             text=False).stdout.decode(errors="replace")
                self.assert_same(packets(auxc2c("dump", "-i", path).stdout), packets(theirs))

    def test_ptwrite_payloads_and_their_times(self):
        ours, theirs = ([row for row in decode(IN_SAMPLES, "w", "tid,time,ip,synth", "--ns")
                         if "payload:" in row] for decode in (script, perf_script))
        self.assert_same([(row[0], row[5]) for row in ours], [(row[0], row[5]) for row in theirs])
        same_time = sum(a[1] == b[1] for a, b in zip(ours, theirs))
        self.assertGreater(same_time, 0.99 * len(theirs))

    def test_synchronisation_points_and_frequencies(self):
        ours, theirs = ([row for row in decode(SKYLAKE, "p", "tid,time,event,synth", "--ns")
                         if "cycles:" not in row] for decode in (script, perf_script))
        self.assert_same(ours, theirs)


if __name__ == "__main__":
    main()
