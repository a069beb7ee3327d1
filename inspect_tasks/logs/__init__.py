"""What the samples of an MRCR log count as, and reading them for that."""
