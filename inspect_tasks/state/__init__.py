"""What solvers leave for scorers, as the two do not import each other."""
