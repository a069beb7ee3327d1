"""`inspect-tasks`, and its four commands."""
