"""`inspect-tasks report`: runs in, tables and plots out."""
