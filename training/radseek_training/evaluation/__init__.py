"""Measure a model's retrieval, and look for the ways in which the figures could mislead."""

from radseek_training.evaluation.evaluate import TooFewPairsError, evaluate, validate
from radseek_training.evaluation.results import Evaluation, Retrieval

__all__ = ["Evaluation", "Retrieval", "TooFewPairsError", "evaluate", "validate"]
