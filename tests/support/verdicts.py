"""Programs with known sharing, and whether a report got them right."""
import csv
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

PROGRAMS = Path(__file__).resolve().parents[1] / "programs"
COMPILERS = {".c": ["cc", "-pthread"], ".cpp": ["c++", "-std=c++17", "-pthread", "-fopenmp"],
             ".rs": ["rustc", "--edition=2021"], ".go": ["go", "build"],
             ".f90": ["gfortran", "-fopenmp"], ".java": ["javac"]}


@dataclass
class Answer:
    source: Path
    case: str
    verdict: str
    names: list[str]


def read_answers(table: Path, program: str = "") -> list[Answer]:
    """`program` is the source for a table that has no such column."""
    with table.open() as file:
        folder = table.resolve().parent
        return [Answer(folder / row.get("program", program), row["case"], row["verdict"],
                       [name for name in row["names"].split() if name != "-"])
                for row in csv.DictReader(file, delimiter="\t")]


def flags(suffix: str, level: str) -> list[str]:
    if suffix == ".go":
        return ["-gcflags=-N -l"] if level == "0" else []
    return ["-g", f"-Copt-level={level}" if suffix == ".rs" else f"-O{level}"]


def build_java(source: Path, level: str, script: Path) -> None:
    """At level 0, only the JVM's simple compiler runs."""
    subprocess.run(["javac", "-d", str(script.parent), str(source)], check=True)
    command = ["java", *["-XX:TieredStopAtLevel=1"] * (level == "0"), "-cp", str(script.parent)]
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} {source.stem} "$@"\n')
    script.chmod(0o755)


def build(source: Path, level: str, folder: Path) -> Path:
    output = folder / f"{source.stem}-O{level}"
    if source.suffix == ".java" and not output.exists():
        build_java(source, level, output)
    if not output.exists():
        subprocess.run([*COMPILERS[source.suffix], *flags(source.suffix, level), "-o", str(output),
                        str(source)], check=True, cwd=folder)
    return output


def mistake(report: dict[str, Any], verdict: str, names: list[str]) -> Optional[str]:
    """What is wrong with the report's top finding, if anything."""
    if not report["findings"]:
        if not report["conclusive"]:
            return "inconclusive"
        return None if verdict == "none" else "no finding"
    top = report["findings"][0]
    if top["verdict"] != verdict:
        return f"{top['verdict']} of {top['name']} ({top['share']:.1%})"
    fields = {access["field"] or "" for line in report["lines"] if line["address"] in top["lines"]
              for access in line["accesses"]}
    missing = [name for name in names if not any(name in field for field in fields)]
    return f"{', '.join(missing)} not among {sorted(fields)}" if missing else None
