"""Laying one cloud on another: poses from matches, their refinement, and the verdict on them."""
