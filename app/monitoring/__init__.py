"""`monitor`: a whole house's events and energy."""
