"""Packing the driver, the models and an example into a folder that runs on a PYNQ board."""
