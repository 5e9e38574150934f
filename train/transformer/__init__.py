"""Training and quantising BERT4NILM."""
