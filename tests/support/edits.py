"""Applies the patch of `auxc2c fix` as a user would."""
import subprocess
from pathlib import Path


def apply_patch(patch: bytes, root: Path, *options: str) -> None:
    """Stops git from taking a repository around `root` for the tree to patch."""
    subprocess.run(["git", "--git-dir=/nonexistent", "apply", "--whitespace=nowarn", *options],
                   input=patch, cwd=root, check=True)
