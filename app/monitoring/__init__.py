"""`monitor` and `devices`: a whole house's events, energy and learnt devices.

`running` drives a run. Packets from `files` or from `line` become `ticks`, which the `tracker` turns into
events and `totals`. `accounts` saves those in the `state` file, and then hands them to the `publisher`.
`editing` and `teaching` change the devices in that file, under its `locks`.
"""
