"""A server and client on aioquic that keep the RFCs, until FAULT names a patch from `faults`.

It overrides private methods of aioquic 1.2, both to add what that lacks and to give each fault
one small method to replace.
"""
