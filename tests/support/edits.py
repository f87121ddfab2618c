"""Applies a finding's proposed declaration to a source file, as a user would paste it."""
import re


def apply_proposal(source: str, code: str) -> str:
    """Replaces the definition of the struct that `code` declares."""
    name = re.match(r"struct (?:alignas\(\d+\) )?(\w+) \{", code)
    if not name:
        raise ValueError(f"not a struct: {code}")
    edited, count = re.subn(rf"struct {name[1]} \{{.*?\n\}};", lambda _: code, source, 1, re.DOTALL)
    if count != 1:
        raise ValueError(f"struct {name[1]} is not in the source")
    return edited
