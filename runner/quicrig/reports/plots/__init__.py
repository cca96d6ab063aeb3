"""Figures for a paper. `panels` chooses what they show, and `drawing` gives it to matplotlib."""
