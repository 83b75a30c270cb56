"""Videos on disk: finding, reading and simulating them."""
