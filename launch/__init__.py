"""Running configs many times, or elsewhere."""
