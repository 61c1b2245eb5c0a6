"""The service's settings in the demo."""

from messages.experiments import ExperimentSettings, Group
from nextread.demo.site import BOX, FRONT
from nextread.settings import Settings
from nextread.web.settings import HttpSettings, SiteSettings

# Both groups learn from their reader, so a visitor's list follows them whichever they are dealt to.
_EXPERIMENT = ExperimentSettings(
    "Rank for clicks, or for reading time?",
    (Group("clicks", "fused", goal="clicks"), Group("reading time", "fused", goal="reading_time")),
)


def demo_settings(http: HttpSettings, site_port: int) -> Settings:
    site = SiteSettings(origins=(f"http://127.0.0.1:{site_port}", f"http://localhost:{site_port}"))
    return Settings(http=http, site=site, experiment=_EXPERIMENT, placements={FRONT: {"limit": 8}, BOX: {"limit": 6}})
