"""The retry loop."""
