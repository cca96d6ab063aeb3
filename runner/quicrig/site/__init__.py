"""The static dashboard: the files of web/, and one script and a copy of the logs for each run."""

from quicrig.site.writer import write_site

__all__ = ["write_site"]
