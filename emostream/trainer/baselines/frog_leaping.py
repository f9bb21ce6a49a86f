"""Shuffled frog leaping (the ELM paper's section 3.4): a minimum of an error over a unit cube."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from emostream.arrays import FloatArray


@dataclass(frozen=True)
class Leaping:
    memeplexes: int = 3
    frogs_each: int = 4
    leaps: int = 2
    """In each memeplex, between shuffles."""
    longest_leap: float = 0.5
    stale_shuffles: int = 3
    """Stop after this many shuffles without a better frog,"""
    evaluations: int = 60
    """or after this many evaluations,"""
    good_enough: float = 0.01
    """or once the error is this low."""


@dataclass(frozen=True)
class Found:
    position: FloatArray
    error: float
    stopped_by: Literal["stale", "evaluations", "good_enough"]


def leap_frogs(
    error: Callable[[FloatArray], float],
    start: FloatArray,
    rules: Leaping,
    rng: np.random.Generator,
) -> Found:
    """One frog sits at `start`, so the result is never worse than that."""
    frogs = rng.random((rules.memeplexes * rules.frogs_each, len(start)))
    frogs[0] = start
    errors = np.array([error(frog) for frog in frogs])
    spent, stale = len(frogs), 0
    while errors.min() > rules.good_enough and spent < rules.evaluations:
        if stale >= rules.stale_shuffles:
            return Found(frogs[errors.argmin()], float(errors.min()), "stale")
        before, ranking = errors.min(), errors.argsort()
        for memeplex in np.repeat(np.arange(rules.memeplexes), rules.leaps):
            members = ranking[memeplex :: rules.memeplexes]  # Equation 12.
            worst = members[errors[members].argmax()]
            # Toward the best nearby, failing that toward the best of all, failing that anywhere.
            for guide in (members[errors[members].argmin()], errors.argmin(), None):
                if spent >= rules.evaluations or worst == errors.argmin():
                    break
                if guide is None:
                    landing = rng.random(len(start))
                else:
                    landing = frogs[worst] + _leap(frogs[guide] - frogs[worst], rules, rng)
                found, spent = error(landing), spent + 1
                if found < errors[worst] or guide is None:
                    frogs[worst], errors[worst] = landing, found
                    break
        stale = 0 if errors.min() < before else stale + 1
    is_good = errors.min() <= rules.good_enough
    best = frogs[errors.argmin()], float(errors.min())
    return Found(*best, "good_enough" if is_good else "evaluations")


def _leap(toward: FloatArray, rules: Leaping, rng: np.random.Generator) -> FloatArray:
    """Equations 10 and 11."""
    step = rng.random() * toward
    return step * min(1, rules.longest_leap / (float(np.linalg.norm(step)) + 1e-12))
