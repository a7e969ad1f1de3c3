"""Networks that label tiles, streets and rooms, in meters."""
