"""How large the seeded simulations are: small in the test suite, and whole in the benchmark `simulations`."""

import math
import os

_ARE_WHOLE = "WHOLE_SIMULATIONS" in os.environ

SLACK = 0 if _ARE_WHOLE else 0.05
"""How far a share of the fewer trials may stray beyond its limit by chance."""


def scaled(whole):
    """The number of trials to run, of the number that a simulation has when it is whole."""
    return whole if _ARE_WHOLE else math.ceil(whole / 5)
