"""Whole-house monitoring: switching events, energy counters, and the mean power of every 6 s.

docs/events.md has the rules. The latencies that are named here are in `golden/plan/classifier/latency.py`.
"""
