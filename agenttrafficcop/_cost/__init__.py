"""Counting what a run uses, holding it to its limits, and estimating what a stop saved."""
