"""Networks that label the parts of one object, and their training."""
