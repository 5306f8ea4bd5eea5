"""The page on which an owner corrects a scan, and shares what is fine."""
