"""Threads in Intel PT traces, and the false sharing that `report` finds in them."""
from collections import Counter

from harness import main, needs, report
from pt_traces import TIMED, PtCase, perf_script, script, truth


class Sharing(PtCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.traces = cls.record("pt_sharing.c", {
            "per_thread": TIMED,
            "per_cpu": TIMED + "cpus=2 migrate_period=5000",
            "one_cpu": TIMED + "cpus=1",
            "tsc_only": "branch tsc psb_period=100",
            "pebs": "tsc mtc cpus=2 pebs_period=3",
            "pebs_and_flow": TIMED + "cpus=2 pebs_period=3",
        }, "globals")
        cls.traces |= cls.record("pt_sharing.c", {"padded": TIMED + "cpus=2"}, "padded")
        cls.traces |= cls.record("pt_sharing.c", {
            "announced": TIMED + "cpus=2 ptw",
            "announced_alone": "tsc mtc cpus=2 ptw fup_on_ptw",
        }, "heap")

    def false_sharing(self, name, *arguments):
        result = report(self.traces[name], *arguments)
        return result, [line for line in result["lines"]
                        if line["verdict"] == "false-sharing" and line["share"] > 0.2]

    def test_each_thread_gets_its_own_flow(self):
        for name in ("per_thread", "per_cpu", "one_cpu"):
            path = self.traces[name]
            with self.subTest(name):
                self.assert_same_by_thread(script(path, "b", "tid,ip,addr"), truth(path, "b"))
                self.assert_same_by_thread(script(path, "i1i", "tid,ip"), truth(path, "i"))

    @needs("perf")
    def test_perf_agrees_on_threads_and_cpus(self):
        for name in ("per_cpu", "one_cpu"):
            with self.subTest(name):
                self.assert_same_by_thread(script(self.traces[name], "b", "tid,cpu,ip,addr"),
                                           perf_script(self.traces[name], "b", "tid,cpu,ip,addr"))

    def test_two_globals_are_named(self):
        for name, evidence in (("per_thread", "inferred"), ("per_cpu", "inferred"),
                               ("tsc_only", "inferred"), ("pebs", "measured"),
                               ("pebs_and_flow", None)):
            with self.subTest(name):
                result, lines = self.false_sharing(name)
                self.assertEqual(result["source"], "pt")
                self.assertEqual(result["evidence"], evidence or result["evidence"])
                self.assertEqual([{item["name"] for item in line["objects"]} for line in lines],
                                 [{"apples", "pears"}])

    def test_padding_or_one_cpu_is_no_contention(self):
        for name in ("padded", "one_cpu"):
            self.assertEqual(self.false_sharing(name)[1], [], name)

    def test_announced_addresses_show_the_heap(self):
        self.assertEqual(self.false_sharing("announced")[1], [])
        for name in ("announced", "announced_alone"):
            with self.subTest(name):
                _, (line,) = self.false_sharing(name, "--ptwrite-addresses")
                stores = Counter()  # a compiler may unroll the loop
                for access in line["accesses"]:
                    stores[access["offset"], access["size"]] += access["stores"]
                self.assertEqual(stores, {(0, 8): 600, (8, 8): 600})


if __name__ == "__main__":
    main()
