"""Which segments two running processes have in common, whether launched or attached to."""
from harness import main, report
from live import RecorderCase, fields

BOTH = {"struct votes.ayes", "struct votes.noes"}


class Launched(RecorderCase):
    def wait_for_both(self, process):
        addresses = {process.stdout.readline(), process.stdout.readline()}
        if "" in addresses:
            said = process.stderr.readline()
            self.assertRegex(said, "^segments: ")
            self.skipTest(f"the kernel refuses such {said}")
        self.assertEqual(len(addresses), 2)

    def begin(self, command):
        recorder = self.start_recorder("--", *command)
        self.wait_for_both(recorder)
        return recorder, recorder

    def hunt(self, kind):
        program, recorder = self.begin([self.compile("segments.c", "-O2"), kind])
        self.wait_for_samples(900)
        program.stdin.close()
        self.assertEqual(recorder.wait(60), 0)
        return report(self.data)

    def check_shared(self, kind):
        result = self.hunt(kind)
        self.assertEqual(fields(result), BOTH)
        self.assertEqual(len({thread["pid"] for thread in result["lines"][0]["threads"]}), 2)

    def check_apart(self, kind):
        result = self.hunt(kind)
        self.assertEqual((result["findings"], result["conclusive"]), ([], True))

    def test_posix(self):
        self.check_shared("posix")

    def test_sysv(self):
        self.check_shared("sysv")

    def test_memfd(self):
        self.check_shared("memfd")

    def test_huge_pages(self):
        self.check_shared("huge")

    def test_private_mappings_of_one_file(self):
        self.check_apart("private")

    def test_equal_sysv_ids_in_two_namespaces(self):
        self.check_apart("namespaces")


class Attached(Launched):
    def begin(self, command):
        program = self.start(*command)
        self.wait_for_both(program)
        return program, self.start_recorder("-p", program.pid)


if __name__ == "__main__":
    main()
