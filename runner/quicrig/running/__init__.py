"""Carries out a run. Start with `run.perform`, which lists its steps.

`scheduler` hands each attempt to a lane, `execute` starts its endpoints and gathers the evidence,
`judge` gives the verdict, and `tally` folds it into the cell's result. Judging and tallying are
pure. The rest acts through `lanes`, and writes only into the run's directory.
"""
