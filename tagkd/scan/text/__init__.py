"""Reading the text in a photo, and telling secrets from harmless words."""
