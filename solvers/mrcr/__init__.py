"""Loading MRCR's conversations, and sending them."""
