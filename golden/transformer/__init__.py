"""BERT4NILM in integers."""
