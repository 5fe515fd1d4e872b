"""Whole experiments as Python functions: what the commands do, without flags or printing."""
