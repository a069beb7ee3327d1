"""`inspect-tasks compare`: whether a candidate is worse than its baseline."""
