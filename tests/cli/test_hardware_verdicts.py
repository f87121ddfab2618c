"""Verdicts on CPUs whose data sources say less, or more, than their names."""
import struct

import harness
import machines
from planted import BACKGROUND, LINE, PlantedCase

TWO_NODES = "cpus=4 nodes=2"  # CPUs 0 and 1, and 2 and 3
ARRAYS = 0x7F0001000000


def private_arrays(origin, samples, lines=2000):
    """Four threads that each read and write an array of their own, again and again."""
    passes = samples // (8 * lines)
    return "".join(
        f"{op} tid={1000 + thread} cpu={thread} addr={ARRAYS + (thread << 24):#x} stride=64 "
        f"count={lines} from={origin} latency=60 time={10**9 + turn * lines * 10**5} step=100000\n"
        for thread in range(4) for turn in range(passes) for op in ("load", "store"))


def neighbours(origin, samples, ops=("load store", "load store")):
    """Two threads on different nodes that use a word each of one line."""
    count = samples // 200
    return "".join(f"{op} tid={1000 + cpu} cpu={cpu} addr={LINE + 4 * cpu:#x} count={count} "
                   f"from={origin} latency=400 step=2500000\n"
                   for cpu, own in zip((0, 2), ops) for op in own.split())


class Verdicts(PlantedCase):
    def found(self, scenario, source, machine="", **more):
        report = self.analyse(scenario, source=source, machine=f"{TWO_NODES} {machine}", **more)
        self.assertTrue(report["conclusive"], report["why_inconclusive"])
        return [(int(line["address"], 16), line["verdict"]) for line in report["lines"]]

    def counters(self, opcode, op):
        """Each of two threads runs `opcode` on its own word of one line."""
        program = self.folder / f"counters-{opcode.hex()}"
        program.write_bytes(machines.program(False).replace(b"\xf0\x48\xff\x05", opcode))
        return f"elf path={program}\n" + BACKGROUND + "".join(
            f"{op} tid={1000 + i} cpu={i} ip={0x400100 + 0x40 * i:#x} "
            f"addr={machines.COUNTERS + 8 * i:#x} count=200 from=hitm\n" for i in range(2))

    def test_an_increment_that_ibs_calls_a_load_is_a_write(self):
        increments = self.counters(b"\x3e\x48\xff\x05", "update")
        for source in "ibs-zen2", "ibs-zen3", "ibs-zen4":
            with self.subTest(source):
                self.assertEqual(self.found(increments, source),
                                 [(machines.COUNTERS, "false-sharing")])

    def test_but_a_load_is_not(self):
        self.assertEqual(self.found(self.counters(b"\x3e\x48\x8b\x05", "load"), "ibs-zen3"), [])

    def test_sharing_across_nodes_that_zen2_does_not_flag(self):
        for samples in 30_000, 100_000:
            with self.subTest(samples):
                scenario = (private_arrays("l2", samples, 1250) +
                            neighbours("remote-hitm", samples, ("store", "load")))
                self.assertEqual(self.found(scenario, "ibs-zen2"), [(LINE, "false-sharing")])

    def test_flagged_loads_of_private_arrays_hide_nothing_and_are_no_finding(self):
        for source, private, shared in [
            ("ibs-zen2", "own-llc", "group-hitm"), ("ibs-zen4", "own-llc", "hitm"),
            ("ibs-zen4", "own-llc", "group-owned"), ("ibs-zen5", "own-llc", "group-hitm"),
            ("spe", "remote-dram", "remote-hitm"), ("spe-v2", "remote-dram", "hitm"),
        ]:
            for samples, lines in (32_000, 20), (96_000, 300):
                with self.subTest(source=source, shared=shared, samples=samples):
                    arrays = private_arrays(private, samples, lines)
                    self.assertEqual(self.found(arrays, source), [])
                    self.assertEqual(self.found(arrays + neighbours(shared, samples), source),
                                     [(LINE, "false-sharing")])

    def test_a_table_that_other_cores_serve_and_none_writes_is_no_finding(self):
        for source, origin in [("ibs-zen4", "group-owned"), ("ibs-zen2", "remote-hitm"),
                               ("spe", "hitm")]:
            scenario = private_arrays("l2", 32_000) + neighbours(origin, 32_000, ["load"] * 2)
            self.assertEqual(self.found(scenario, source), [], source)

    def test_arm_atomics_across_sockets_are_loads_that_write(self):
        scenario = private_arrays("l2", 96_000) + neighbours("remote-hitm", 96_000, ["update"] * 2)
        self.assertEqual(self.found(scenario, "spe"), [(LINE, "false-sharing")])

    def test_a_neighbouring_core_group_is_local_on_every_kernel(self):
        for kernel in 601, 612:
            totals = self.analyse(neighbours("group-hitm", 20_000), source="ibs-zen4",
                                  machine=f"kernel={kernel}")["totals"]
            self.assertEqual((totals["hitm_local"], totals["hitm_remote"]), (200, 0))

    def test_zen5_with_a_latency_filter_gives_no_all_clear(self):
        scenario = private_arrays("dram", 32_000).replace("latency=60", "latency=300")
        report = self.analyse(scenario + neighbours("hitm", 32_000), source="ibs-zen5",
                              machine="ldlat=128")
        self.assertEqual((report["lines"], report["conclusive"]), ([], False))
        self.assertIn("cores with one L3", " ".join(report["warnings"]))

    @harness.needs_shared
    def test_the_seqlock_of_a_real_zen4(self):
        report = harness.report(harness.SHARED / "traces/ibs/c2c_seqlock.data")
        self.assertEqual([(line["address"], line["verdict"]) for line in report["lines"]],
                         [("0x632e0e5a5f80", "true-sharing")])

    def test_precise_cycles_on_amd_are_ibs(self):
        path = self.plant(private_arrays("own-llc", 32_000), source="ibs-zen4")
        data = bytearray(path.read_bytes().replace(b"ibs_op//", b"cycles:p"))
        attr, = struct.unpack_from("<Q", data, 24)
        data[attr] = 0  # the type of the generic hardware events
        data[attr + 41] |= 0x80  # precise_ip
        path.write_bytes(data)
        report = harness.report(path)
        self.assertEqual((report["source"], len(report["lines"])), ("ibs", 0))


if __name__ == "__main__":
    harness.main()
