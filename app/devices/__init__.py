"""Learning a home's own devices, and tracking which of them run. It needs only NumPy.

`signature.Signature` describes a load, `device_set.DeviceSet` holds what has been learnt, `stored` turns that
into JSON data and back, and `tracker.DeviceTracker` follows a house.
"""
