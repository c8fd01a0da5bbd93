"""Measure a model's retrieval, and look for the ways in which the figures could mislead."""
