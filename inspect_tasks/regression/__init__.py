"""Whether a candidate is worse than its baseline, for both the gate and `inspect-tasks compare`."""
