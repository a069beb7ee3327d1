"""MRCR's rows: their types, bins, sources and selection."""
