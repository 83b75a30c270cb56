"""The training loop and the weight files that every trainable model shares."""
