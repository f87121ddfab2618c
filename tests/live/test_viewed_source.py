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


if __name__ == "__main__":
    harness.main()
