"""The figures, tables and plots of retries."""
