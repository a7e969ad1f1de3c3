"""Whole objects from a few clicks."""
