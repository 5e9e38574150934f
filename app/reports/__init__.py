"""Self-contained HTML pages, whose size does not grow with the length of what they describe."""
