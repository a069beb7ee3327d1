"""Scorers: MRCR's three, its official graders as plain functions, and the reward of a retry."""

from inspect_tasks.scorers.mrcr.grading import deepmind_ratio, openai_ratio
from inspect_tasks.scorers.mrcr.outcomes import outcome
from inspect_tasks.scorers.mrcr.ratios import lenient_ratio, ratio
from inspect_tasks.scorers.reward import retry_reward

__all__ = ["deepmind_ratio", "lenient_ratio", "openai_ratio", "outcome", "ratio", "retry_reward"]
