"""What any task can tell a retry around it. Its set-up step puts these into the sample's store."""

SCORE_KEY = "retry:score_key"
"""The scorer that decides, unless `score_key` names another."""

CLUSTER_KEY = "retry:cluster"
"""The field of the samples' metadata that is equal for those that are not independent."""
