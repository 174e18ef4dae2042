"""Taxonomies, the built-in catalogue and web sources."""
