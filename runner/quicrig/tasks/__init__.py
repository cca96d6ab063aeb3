"""What a command does besides running a matrix.

These are `doctor`, `inspect`, `list`, `stack check` and the plug-in for upstream's runner. A task
may use every other package, and through them Docker. Only the command line uses a task.
"""
