"""Measurements beside other libraries. Run them on an idle machine, and compare within one run."""
