"""The viewer on a live recording, which has the callers of the C library."""
import harness
from terminal import Terminal


class Source(harness.LiveCase, Terminal):
    def test_a_lock_inside_libc_shows_the_line_that_takes_it(self):
        path = self.folder / "lock.data"
        harness.auxc2c("record", "-o", path, "--", self.compile("shapes.c", "-O2"), "one-lock")
        self.open(recording=path)
        self.press("Enter", "4")
        self.expect(r"> +\d+ .*pthread_mutex_(un)?lock\(&big_lock\)")

    def test_a_stripped_programs_lock_leads_to_its_call(self):
        program = self.compile("callers.c", "-O2", "-s")
        path = self.folder / "stripped.data"
        harness.auxc2c("record", "-o", path, "--", program, "locked")
        for self.size in (80, 24), (200, 50):
            self.open(recording=path)
            self.press("Enter", "4")
            self.expect(rf"{program.name}\s+needs\s+debug", without=r"libc\S*\s+needs")
            self.type(f"3/from {program.name}\n")
            self.expect(r"> [0-9a-f]+  (call|bl) pthread_mutex_(un)?lock")
            self.press("Enter")
            self.expect(r"\d% > [0-9a-f]+  (call|bl) pthread_mutex_(un)?lock", "Own +Total")
            self.press("q")
            self.expect("in the function at 0x")


if __name__ == "__main__":
    harness.main()
