"""Calls to the evaluated model: judging each reply, and trying again where that can help."""
