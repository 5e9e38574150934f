"""Plans and programs for the `disaggregator` core."""
