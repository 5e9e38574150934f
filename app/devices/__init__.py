"""Learning a home's own devices, and tracking which of them run. It needs only NumPy.

`signature.Signature` describes a load, `device_set.DeviceSet` holds what has been learnt, `stored` turns that
into JSON data and back, and `tracker.DeviceTracker` follows a house.

Following a house has two halves. `moves`, `explanations`, `balance` and `review` find the loads, and what
each draws. `identity`, `assignment`, `hosts`, `stages` and `duplicates` find the device that each load is.
"""
