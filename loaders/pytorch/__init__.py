"""Videos as PyTorch datasets."""
