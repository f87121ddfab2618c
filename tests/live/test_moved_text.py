"""Code that a program has copied to anonymous memory, as loaders for huge pages do."""
from harness import auxc2c, main, run
from live import RecorderCase


class MovedText(RecorderCase):
    def test_code_of_a_library_keeps_its_names(self):
        library = self.compile("toolchains/moved.c", "-O1", "-shared", "-fPIC", name="libmoved.so")
        program = self.folder / "program"
        run("cc", "-xc", "-", "-xnone", library, "-o", program,
            input="int run(void); int main(void) { return run(); }")
        self.record("--", program)
        symbols = auxc2c("script", "-i", self.data, "-F", "ip,sym,dso").stdout.splitlines()
        self.assertTrue([line for line in symbols if " spin " in line and "libmoved" not in line])


if __name__ == "__main__":
    main()
