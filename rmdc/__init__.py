"""Small models that reason under hard constraints."""
