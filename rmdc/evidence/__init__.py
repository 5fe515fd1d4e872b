"""Statistics, hashes and reports."""
