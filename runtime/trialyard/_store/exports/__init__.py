"""Trials as files for learners and data tools."""
