"""The Annotate tab: its state, its tools and the flows that act on them."""
