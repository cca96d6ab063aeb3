"""From what the user asked for to the cells that will run.

`selection` looks up every name and reads the files that go with them: tests, profiles and
experiments. `plan` then makes the cells, and marks those that cannot run. Nothing here starts a
process, so every mistake shows, and `--estimate` works, without Docker.
"""
