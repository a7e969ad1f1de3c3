"""Clouds that the program generates itself."""
