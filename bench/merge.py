#!/usr/bin/env python3
"""`merge` on a thousand saved reports, beside `jq` reading the same files."""
import json
import tempfile
from pathlib import Path

from measure import AUXC2C, run, side_by_side
from scale import findings, plant

HOSTS = 1000
FINDINGS = 20


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        recording = plant(folder / "one.data", findings(folder, FINDINGS))
        report = json.loads(run([AUXC2C, "report", "--json", "-i", recording]))
        paths = [folder / f"{host}.json" for host in range(HOSTS)]
        for path in paths:
            path.write_text(json.dumps(report | {"host": path.stem}))
        merged = json.loads(run([AUXC2C, "merge", "--json", *paths]))
        assert [each["hosts"] for each in merged["findings"]] == [HOSTS] * FINDINGS
        ours, peer = side_by_side([[AUXC2C, "merge", *paths], ["jq", ".schema", *paths]], 3)
        size = sum(path.stat().st_size for path in paths) / 1e6
    print(f"{HOSTS} reports, {size:.0f} MB: merge {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; "
          f"jq {peer.seconds:.2f} s; {ours.seconds / peer.seconds:.2f}x as long")


if __name__ == "__main__":
    main()
