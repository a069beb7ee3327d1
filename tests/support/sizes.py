"""How large the seeded simulations are: small in the test suite, and whole in the benchmark `simulations`."""

import math
import os

_ARE_WHOLE = "WHOLE_SIMULATIONS" in os.environ


def scaled(whole):
    """The number of trials to run, of the number that a simulation has when it is whole."""
    return whole if _ARE_WHOLE else math.ceil(whole / 5)
