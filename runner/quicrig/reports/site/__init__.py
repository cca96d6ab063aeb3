"""The static dashboard: the files of web/, and what they show of each run."""

from quicrig.reports.site.following import follow
from quicrig.reports.site.manifest import require_site
from quicrig.reports.site.server import serving
from quicrig.reports.site.writer import prune_site, start_site, write_site

__all__ = ["follow", "prune_site", "require_site", "serving", "start_site", "write_site"]
