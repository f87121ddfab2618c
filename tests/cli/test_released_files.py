"""Files that a release wrote must open, whole, in every later one. Never regenerate them."""
import harness


class ReleasedFiles(harness.Case):
    def test_an_archive_of_1_0(self):
        report = harness.report(harness.ROOT / "tests/traces/packet_counters.tar.zst")
        self.assertEqual((report["totals"]["samples"], report["warnings"]), (800, []))
        self.assertEqual([(access["field"], access["source"]) for access in report["lines"][0]["accesses"]],
                         [("stats.received", "packet_counters.c:20"), ("stats.sent", "packet_counters.c:27")])


if __name__ == "__main__":
    harness.main()
