"""What a photo's owner has decided: verdicts, rules and settings, and the personal model."""
