"""What both tasks need: arguments, paths and the verdict on a model call."""
