# What a change need not wait for: every pair of stacks, the whole gallery, engines and cards.
name: Full tests

on:
  schedule:
    - cron: "17 3 * * 0"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        target: [test-full, test-engines, test-hardware]
    steps:
      - uses: actions/checkout@v6
      # Some tests start a second engine, or act as another user.
      - run: sudo make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
