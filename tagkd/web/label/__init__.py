"""The page of `tagkd label`."""
