"""Lists, counts and probabilities, as they are written in a sentence."""

from collections.abc import Iterable


def listed(names: Iterable[object], last_word: str = "and", most: int | None = 8) -> str:
    """At most `most` names, the last of them counting any others: "a, b and 7 others"."""
    words = [str(name) for name in names]
    if most is not None and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} others"]
    return f" {last_word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def spoken(probability: float) -> str:
    """Never 0 or 1, which no model can know."""
    if probability < 0.01:
        return "below 0.01"
    return "above 0.99" if probability > 0.99 else f"{probability:.2f}"


def signed(size: float) -> str:
    """A size to three figures, as every sentence, table and message gives it."""
    return f"{float(f'{size:.3g}'):+,.10g}"
