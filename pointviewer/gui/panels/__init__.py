"""The docks of the Annotate tab."""
