"""Timing and area of the `classifier` core."""
