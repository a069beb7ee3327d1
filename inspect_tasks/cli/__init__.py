"""The `inspect-tasks` command."""
