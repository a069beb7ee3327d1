"""Writes any table or plot, and knows neither task."""
