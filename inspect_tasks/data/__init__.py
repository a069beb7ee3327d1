"""MRCR's data: typed rows, bins, selection, and one module for each source. Internal."""
