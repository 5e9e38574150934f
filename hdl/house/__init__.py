"""Watching a whole house: switching events, energy, and a reading every 6 s."""
