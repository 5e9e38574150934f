"""The power meter: readings in physical units, and the features that the meter's network reads."""
