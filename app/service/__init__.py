"""The live meter on a Zynq: its service, and its guided calibration. It runs on the board's Python 3.10."""
