"""Plans for the `cnn` core, and for the networks inside `classifier`."""
