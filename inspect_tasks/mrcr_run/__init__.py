"""An MRCR run while it lasts: its samples, the order in which they start, and what they share."""
