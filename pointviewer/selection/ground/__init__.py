"""The ground under a cloud, and each point's height above it."""
