"""Choosing rows during a run: the search for the effective context length, and the gate."""
