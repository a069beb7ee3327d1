"""A report's figures as tables, plots and a page."""
