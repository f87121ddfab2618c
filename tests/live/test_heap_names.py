"""The names of heap data in live recordings, with and without the allocation log."""
import harness
from harness import auxc2c, needs

SOURCE = "idioms.cpp"


class HeapNames(harness.LiveCase):
    def top_line(self, level, case, *options):
        program = self.compile(SOURCE, level, "-fopenmp")
        data = self.folder / "perf.data"
        auxc2c("record", "--source", "timer", *options, "-o", data, "--", program, case)
        report = harness.report(data)
        self.name = report["findings"][0]["name"]
        return report["lines"][0]

    def assert_allocated_by(self, line, text):
        lines = (harness.PROGRAMS / SOURCE).read_text().splitlines()
        number = next(number for number, code in enumerate(lines, 1) if text in code)
        self.assertEqual([(o["kind"], o["allocated_at"]) for o in line["objects"]],
                         [("heap", f"{SOURCE}:{number}")])

    @needs("c++")
    def test_vector_is_allocated_in_the_users_code(self):
        for level in "-O0", "-O2":
            line = self.top_line(level, "vector-of-atomics", "--heap")
            self.assert_allocated_by(line, "std::vector<std::atomic<long>> hits")
            self.assertEqual({access["field"] for access in line["accesses"]}, {"counts[]"})
            self.assertEqual(self.name, "counts")

    @needs("c++")
    def test_reference_count_needs_no_log(self):
        for options in [], ["--heap"]:
            line = self.top_line("-O2", "shared-ptr", *options)
            self.assertIn("reference count of Settings", {a["field"] for a in line["accesses"]})
            self.assertEqual(self.name, "reference count of Settings")

    def test_the_log_gives_the_indexes_of_a_flexible_array(self):
        data = self.folder / "perf.data"
        auxc2c("record", "--source", "timer", "--heap", "-o", data, "--",
               self.compile("flexible.c", "-O2"))
        finding = harness.report(data)["findings"][0]
        self.assertEqual({field["name"] for field in finding["fields"]},
                         {"struct ring.slots[0]", "struct ring.slots[1]"})
        self.assertIn("each element of struct ring.slots", finding["advice"])


if __name__ == "__main__":
    harness.main()
