"""`doctor` on the machine that runs the tests."""
import json

from harness import AUXC2C, LiveCase, auxc2c, main, needs, run


class Doctor(LiveCase):
    def test_record_agrees_with_it(self):
        for source in json.loads(auxc2c("doctor", "--json").stdout)["sources"]:
            with self.subTest(source["name"]):
                done = auxc2c("record", "--source", source["name"], "-o", self.folder / "perf.data",
                              "--", "true", status=0 if source["usable"] else 2)
                if not source["usable"]:
                    self.assertIn(source["fix"], " ".join(done.stderr.split()))

    @needs("strip")
    def test_self_test_of_a_stripped_program(self):
        stripped = self.folder / "auxc2c"
        run("strip", "-o", stripped, AUXC2C)
        found = json.loads(run(stripped, "doctor", "--self-test", "--json", status=None).stdout)
        for source in found["sources"]:
            self.assertEqual(source["self_test"], "passed" if source["usable"] else None,
                             source["self_test_detail"])
        self.assertIsNotNone(found["auto"])


if __name__ == "__main__":
    main()
