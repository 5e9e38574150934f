"""`monitor --serve`: the live page."""
