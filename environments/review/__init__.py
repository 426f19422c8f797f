"""Graded code review: find the faults that the seed planted in a small package."""

from environments.review.environment import review

__all__ = ["review"]
