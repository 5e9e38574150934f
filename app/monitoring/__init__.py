"""`monitor` and `devices`: a whole house's events, energy and learnt devices.

`running` drives a run. Packets from `files`, or from a `live` source such as a `line`, are gathered by their
`lanes` and become `ticks`. The `tracker` turns those into events and `totals`, and has the `wiring` judged.
`accounts` saves the totals in the `state` file, and then hands them to the `publisher`.
`editing` and `teaching` change the devices in that file, under its `locks`.
"""
