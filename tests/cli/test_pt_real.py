"""Recordings from real Intel CPUs give the packets, payloads and times that perf finds."""
import json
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

    def test_a_psb_is_no_start_of_the_trace(self):
        """Tracing is switched on by TIP.PGE packets alone, which perf's dump lists."""
        dump = run("perf", "report", "-f", "-D", "-i", SKYLAKE).stdout
        starts = [row for row in script(SKYLAKE, "bq", "flags") if row[:2] == ["tr", "strt"]]
        self.assertEqual(len(starts), sum("TIP.PGE" in packet for packet in packets(dump)))

    def test_info_counts_the_trace_inside_samples(self):
        dump = run("perf", "report", "-f", "-D", "-i", IN_SAMPLES).stdout
        sizes = [int(size) for size in re.findall(r"Trace data: size (\d+) bytes", dump)]
        self.assertIn(f"Intel PT, {sum(sizes)} bytes in {len(sizes)} samples\n",
                      auxc2c("info", "-i", IN_SAMPLES).stdout)
        info = json.loads(auxc2c("info", "--json", "-i", IN_SAMPLES).stdout)
        self.assertEqual(info["trace"]["bytes"], sum(sizes))

    def test_report_says_that_there_is_no_ptwrite(self):
        for path, has_none in ((SKYLAKE, True), (IN_SAMPLES, False)):
            done = auxc2c("report", "--ptwrite-addresses", "-i", path)
            self.assertEqual("holds no PTWRITE" in done.stderr, has_none, done.stderr)


if __name__ == "__main__":
    main()
