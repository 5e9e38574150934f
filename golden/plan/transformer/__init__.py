"""Plans and programs for the `disaggregator` core. docs/transformer.md defines the terms."""
