"""The `disaggregator` core: a small processor for BERT4NILM. docs/transformer.md defines its terms."""
