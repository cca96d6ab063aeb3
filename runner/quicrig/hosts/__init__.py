"""Runs commands on a machine, here or over SSH, and Docker's among them.

Every command is an argument list with a deadline. Whatever is made in Docker bears the labels of
`ownership`, and is removed by them alone. Nothing here knows of QUIC, stacks or cells.
"""
