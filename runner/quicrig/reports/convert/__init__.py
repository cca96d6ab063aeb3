"""Makes a run from other runs, or from another runner's results, and adds nothing to them."""
