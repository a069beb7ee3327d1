"""Finished runs, each made of one log or several, as the report and `compare` see them."""
