"""Logs in, tables and plots out. Only the command imports this."""
