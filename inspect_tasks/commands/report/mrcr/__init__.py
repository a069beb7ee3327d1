"""The figures, tables and plots of MRCR runs."""
