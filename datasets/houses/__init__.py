"""Houses whose appliances are metered: their labels, training windows and scores."""
