"""Run folders: tracking into one, sharing that work among processes, submitting it and drawing it."""
