"""Pictures, and self-contained HTML pages whose size does not grow with the data.

Nothing here knows a command: each command fills its own page, in a `report` module beside it.
"""
