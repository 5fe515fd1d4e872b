"""One folder per task, joining data, a network, an objective and metrics."""
