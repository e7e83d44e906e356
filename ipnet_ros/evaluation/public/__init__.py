"""Scores networks on the public data sets, as their papers do."""
