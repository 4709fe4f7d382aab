"""Damages a few words of a text, mostly by putting others like them in their place."""

import re


def mutated(text, rng):
    words = re.findall(r"\s+|[%.$]?\w+|.", text)
    solid = [n for n, word in enumerate(words) if word.strip()]
    for at in rng.sample(solid[len(solid) // 2 * rng.randrange(2) :], rng.choice([1, 1, 2, 4])):
        alike = [words[n] for n in rng.sample(solid, 30) if words[n][:1] == words[at][:1]]
        odd = ["", "_", "0", "-1", "1.5", "0f7FC00000", "9" * 19, "{}", "[0]", "!", "|", "@"]
        words[at] = rng.choice([*alike[:8], words[rng.choice(solid)], rng.choice(odd)])
    return "".join(words)
