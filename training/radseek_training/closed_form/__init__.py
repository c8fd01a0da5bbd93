"""Fit heads on frozen towers, with no gradient through either."""
