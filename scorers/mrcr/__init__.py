"""MRCR's three scorers, and the pure functions behind them."""
