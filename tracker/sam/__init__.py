"""The SAM engine: model adapters, memory policies and the loop that batches them."""
