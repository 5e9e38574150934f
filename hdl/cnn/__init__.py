"""The convolutional network as a streaming pipeline, and the `cnn` core around it."""
