"""Networks that label points, their training and scores, and assisted labeling."""
