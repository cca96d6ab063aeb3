"""The QUIC stacks that can be selected, and their images.

`entries` and `stack_files` say which stacks there are, from manifests, labels and the user's files.
`images`, `pulling` and `pinning` ask Docker to build or fetch them. Nothing here knows of tests or
cells, and no module names a stack.
"""
