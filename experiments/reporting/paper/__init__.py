"""Compact tables for a printed page, and the article in LaTeX that shows them."""
