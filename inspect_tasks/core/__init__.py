"""What both tasks need: arguments, paths and refusals."""
