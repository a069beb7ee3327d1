"""Downloading, reading, checking and caching data files."""
