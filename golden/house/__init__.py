"""Whole-house monitoring: switching events, energy counters, and the mean power of every 6 s."""
