"""The convolutional classifier in integers: its layers, and networks of them."""
