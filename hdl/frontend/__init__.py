"""The front end's stages, from ADC codes to the mean period and its V-I image.

A window is a run of consecutive mains periods. Its mean period is their average, resampled to POINTS values
for each channel, which are called levels. `hdl/classifier/front_end.py` joins the stages. The latencies that
they name are in `golden/plan/classifier/latency.py`.
"""
