"""Seeded damage to text files, for fuzzing their readers."""

import random
import re

_HOSTILE = [
    *(
        "",
        " ",
        "\n",
        "\r",
        "\0",
        '"',
        ",",
        ";",
        "\t",
        "-",
        ".",
        "[",
        "{",
        "<",
        "&",
        "=",
        "\\",
        "é",
        "\u2028",
        "²",
    ),
    *("0", "-1", "nan", "NaN", "Infinity", "1e999", "1e308", "-1e308", "1e-320", "9" * 40, "9" * 5000),
    *("null", "true", "[]", "{}", '"x"', '"\\ud800"', "0001-01-01", "9999-12-31T23:59:59-23:00"),
]


def damaged(text, count, seed=1):
    """Copies of a text, each with a token or a line swapped, dropped or doubled, or with its end cut off."""
    rng = random.Random(seed)
    for _ in range(count):
        parts = re.findall(r"[\w.+-]+|.", text, re.DOTALL) if rng.random() < 0.8 else text.splitlines(True)
        for _ in range(rng.choice([1, 1, 2])):
            at = rng.randrange(len(parts))
            words = [place for place, part in enumerate(parts) if part[-1:].isdigit()]
            at = rng.choice(words) if words and rng.random() < 0.5 else at
            parts[at] = rng.choice(
                [rng.choice(_HOSTILE), rng.choice(_HOSTILE), rng.choice(parts), parts[at] * 2]
            )
        joined = "".join(parts)
        yield joined[: rng.randrange(len(joined) + 1)] if rng.random() < 0.05 else joined
