"""Turns recorded runs into something to read: tables, CSV, comparisons and the site.

A report reads recorded runs and nothing else, so it comes out the same on any machine and at any
later time. It writes only where the user has told it to, and never touches Docker or a host.
"""
