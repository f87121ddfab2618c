"""The timer source on running programs whose sharing is known. bench/accuracy.py runs them all."""
import json
import re

import harness
import verdicts

ANSWERS = {answer.case: answer for answer in verdicts.read_answers(harness.PROGRAMS / "answers.tsv")}


class Verdicts(harness.LiveCase):
    def check(self, case, level):
        answer = ANSWERS[case]
        program = verdicts.build(answer.source, level, self.folder)
        # A busy machine may run the threads one after the other, and then they do not contend.
        for _ in range(1 if answer.verdict == "none" else 5):
            done = harness.auxc2c("run", "--source", "timer", "--json", "--", program, case,
                                  cwd=self.folder)
            mistake = verdicts.mistake(json.loads(done.stdout), answer.verdict, answer.names)
            if mistake not in ("no finding", "inconclusive"):
                break
        self.assertIsNone(mistake)
        return json.loads(done.stdout)

    def test_overwritten_base_registers(self):
        self.check("thread-slots", "0")

    def test_stores_that_stall_late(self):
        self.check("only-stores", "2")

    def test_lock_taken_inside_libc(self):
        self.check("field-beside-lock", "2")

    def test_true_sharing_among_many_threads(self):
        self.check("one-counter", "2")

    @harness.needs("strip", "nm")
    def test_a_stripped_programs_lock_is_not_named_after_the_c_library(self):
        program = verdicts.build(ANSWERS["one-lock"].source, "2", self.folder)
        stripped = self.folder / "bare"
        harness.run("strip", "-o", stripped, program)
        lock = int(re.search(r"(\w+) b big_lock", harness.run("nm", program).stdout)[1], 16)
        for _ in range(5):
            done = harness.auxc2c("run", "--source", "timer", "--json", "--", stripped, "one-lock",
                                  cwd=self.folder)
            if findings := json.loads(done.stdout)["findings"]:
                break
        self.assertTrue(findings)
        # Only the C library's debug information says that it is a mutex, and where that starts.
        self.assertRegex(findings[0]["name"], rf"^bare\+{lock:#x}$|data in bare\+0x")

    def test_padding_leaves_no_finding(self):
        self.check("padded-slots", "0")

    @harness.needs("c++")
    def test_vector_of_atomics(self):
        self.check("vector-of-atomics", "2")

    @harness.needs("c++")
    def test_a_vector_has_one_name_though_one_thread_hides_its_caller(self):
        self.assertEqual(self.check("member-vector", "2")["findings"][0]["name"], "Pool.done")

    @harness.needs("go")
    def test_goroutines(self):
        callers = self.check("go-shards", "2")["findings"][0]["callers"]
        self.assertIn("main.both.func1", callers[0]["chain"])

    @harness.needs("gfortran")
    def test_an_array_that_a_fortran_region_shares(self):
        self.check("fortran-local", "2")


if __name__ == "__main__":
    harness.main()
