"""Wrapping a base task in the retry loop."""
