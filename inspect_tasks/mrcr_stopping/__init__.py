"""Choosing rows during a run: the search for the usable length, and the gate."""
