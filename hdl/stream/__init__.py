"""Stream plumbing: port types, pipeline registers, counters, FIFOs, width converters and framing."""
