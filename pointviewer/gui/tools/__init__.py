"""The tools that act on the points under the cursor."""
