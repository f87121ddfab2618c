"""Live recordings whose programs change afterwards."""
import os
import shutil

import harness
from harness import auxc2c, needs, run


@needs("cc")
class Rebuilt(harness.LiveCase):
    def setUp(self):
        self.options = {"env": os.environ | {"HOME": str(self.folder / self.id())}}
        os.mkdir(self.options["env"]["HOME"])
        self.data = self.folder / "perf.data"

    def script(self, path):
        return auxc2c("script", "-F", "ip,sym", "-i", path, **self.options)

    def test_without_a_build_id_the_contents_decide(self):
        program, packed = self.folder / "server", self.folder / "a.tar.zst"
        shutil.copy(self.compile("placed.c", "-Wl,--build-id=none"), program)
        auxc2c("record", "-o", self.data, "--", program, 20000000, **self.options)
        auxc2c("archive", "-i", self.data, "-o", packed, **self.options)
        shutil.copy(self.compile("placed.c", "-Wl,--build-id=none", "-DFIELD=other"), program)
        shutil.rmtree(self.options["env"]["HOME"])
        done = self.script(self.data)
        self.assertNotIn("bump", done.stdout)
        self.assertIn("differs from the file that was recorded", done.stderr)
        self.assertIn("bump", self.script(packed).stdout)

    @needs("perf", "bzip2")
    def test_what_perf_archive_wrote(self):
        if not os.path.exists(run("perf", "--exec-path").stdout.strip() + "/perf-archive"):
            self.skipTest("this perf has no archive command")
        program = shutil.copy(self.compile("placed.c", "-Wl,--build-id"), self.folder / "server")
        run("perf", "record", "-e", "cpu-clock:u", "-o", self.data, program, 20000000, **self.options)
        run("perf", "archive", self.data, **self.options)
        self.addCleanup(os.unlink, f"{self.data}.tar.bz2")
        program.unlink()
        shutil.rmtree(self.options["env"]["HOME"])
        self.assertIn("bump", self.script(self.data).stdout)


if __name__ == "__main__":
    harness.main()
