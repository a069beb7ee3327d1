"""One module for each source of MRCR's rows."""
