"""How a model is laid onto hardware, and what that costs in cycles and area."""
