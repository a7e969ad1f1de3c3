"""Wording that messages share."""


def counted(count: int, noun: str) -> str:
    """As in “1 file”, “2 classes” and “1,200 points”."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")
