"""`inspect-tasks plan`: the size and cost of a selection, before it is run."""
