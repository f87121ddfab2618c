"""Configuring on other distributions, which folders of made-up headers and libraries stand for."""
import json
import os
import re
import shlex
from pathlib import Path

from harness import BUILD, ROOT, Case, main, needs, needs_native, run


def cached(name):
    return Path(re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1])


@needs("cmake")
@needs_native
class Dependencies(Case):
    def prefix(self, files):
        prefix = self.folder / self.id() / "prefix"
        for name, text in files.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_text(text)
        return prefix

    def configure(self, *options, status=0):
        build = self.folder / self.id() / "build"
        done = run("cmake", "-S", ROOT, "-B", build, "-DAUXC2C_TESTS=OFF", *options, status=status)
        return build, " ".join((done.stdout + done.stderr).split())

    def test_all_that_is_wrong_is_named_at_once(self):
        prefix = self.prefix({
            "include/Zydis/Zydis.h": "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n",
            "include/opencsd/c_api/opencsd_c_api.h": "",
            "include/opencsd/ocsd_if_version.h":
                "#define OCSD_VER_MAJOR 0x1\n#define OCSD_VER_MINOR 0x2\n",
            "lib/libopencsd.so": "",
            "lib/libopencsd_c_api.so": "",
            "lib/pkgconfig/json-c.pc": "Name: json-c\nDescription: old\nVersion: 0.13.1\n",
            "lib/pkgconfig/libarchive.pc":
                "Name: libarchive\nDescription: broken\nVersion: 3.7\nRequires: no-such-module\n",
        })
        _, text = self.configure(f"-DCMAKE_PREFIX_PATH={prefix}", status=1)
        for part in ("Zydis 3.2 is too old, 4.0 is needed (libzydis-dev, zydis-devel)",
                     "json-c 0.13.1 is too old, 0.15 is needed", "libarchive 3.4.3 is missing",
                     "without CoreSight decoding: OpenCSD 1.2 is too old", "-DCMAKE_PREFIX_PATH="):
            self.assertIn(part, text)
        self.assertNotIn("libzstd", text)
        # The same build folder works once newer ones are found first.
        self.configure(f"-DCMAKE_PREFIX_PATH={os.environ.get('CMAKE_PREFIX_PATH', '')}")

    def test_demangle_h_is_found_outside_its_folder(self):
        headers = cached("LIBIBERTY_INCLUDE_DIR")
        demangle = next(path for path in (headers / "libiberty/demangle.h", headers / "demangle.h")
                        if path.exists())
        root = self.prefix({"usr/include/demangle.h": demangle.read_text()})
        for header in [*Path("/usr/include").iterdir(), *demangle.parent.iterdir()]:
            link = root / "usr/include" / header.name
            if header.name != "libiberty" and not os.path.lexists(link):
                link.symlink_to(header)
        build, _ = self.configure(f"-DCMAKE_FIND_ROOT_PATH={root}",
                                  "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY")
        users = [entry for entry in json.loads((build / "compile_commands.json").read_text())
                 if not entry["file"].endswith(".pb-c.c")
                 and "<demangle.h>" in Path(entry["file"]).read_text()]
        self.assertTrue(users)
        for entry in users:
            read = run(*shlex.split(entry["command"]), "-isysroot", root, "-fsyntax-only", "-H",
                       cwd=entry["directory"]).stderr
            self.assertIn(f"{root}/usr/include/demangle.h", read)

    def test_the_manual_gives_the_versions(self):
        checks = (ROOT / "cmake/Dependencies.cmake").read_text()
        versions = re.findall(r"require_module\((\S+) (\S+)", checks) + re.findall(
            r'_library\((?:"[^"]*" )?\w+ (\S+) "[^"]*"[^"]*LEAST (\S+)', checks)
        self.assertGreater(len(versions), 10)
        for name, version in versions:
            self.assertIn(f"{name} {version}", (ROOT / "docs/library.md").read_text())


if __name__ == "__main__":
    main()
