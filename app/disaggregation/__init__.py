"""`disaggregate`, and the making and scoring of its models."""
