"""The panels around the Annotate tab."""
