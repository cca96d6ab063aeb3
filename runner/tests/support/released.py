"""Files of the release c3826a9, which every later version must open whole. Never edit them.

It wrote the run, the site (less its copy of the page), the CSV, the profile and the stack's folder,
and the journal on the fake host. It shipped the experiment and the test modules, and
read the known failures.
"""

from pathlib import Path

RELEASED = Path(__file__).parents[1] / "fixtures/c3826a9"
