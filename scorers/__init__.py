"""Scorers: MRCR's three, and the reward of a retry."""

from inspect_tasks.scorers.mrcr.outcomes import outcome
from inspect_tasks.scorers.mrcr.ratios import lenient_ratio, ratio
from inspect_tasks.scorers.reward import retry_reward

__all__ = ["lenient_ratio", "outcome", "ratio", "retry_reward"]
