"""What every package needs: errors, units, the readers of users' files, and progress on a terminal.

It imports nothing else of quicrig's. It reads files and writes to the terminal, and starts nothing.
"""
