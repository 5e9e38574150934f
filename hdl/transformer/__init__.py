"""The `disaggregator` core: a matrix engine and vector units, run by a sequencer."""
