"""The page of `tagkd review`."""
