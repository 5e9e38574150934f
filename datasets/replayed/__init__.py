"""Replayed houses, which are simulated: measured power traces, drawn with measured shapes on one mains."""
