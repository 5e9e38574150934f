"""The power meter. The latencies that are named here are in `golden/plan/classifier/latency.py`."""
