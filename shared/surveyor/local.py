"""A survey in a data folder."""

from pathlib import Path

from surveyor.clock import Clock, SystemClock
from surveyor.crawler.survey import Survey
from surveyor.store.folder import DataFolder, locked


class LocalHome:
    paused = False

    def __init__(self, path: Path, *, create: bool = False, clock: Clock | None = None) -> None:
        self.folder = DataFolder(path, create=create)
        self.survey = Survey(self.folder.table, self.folder.files, clock or SystemClock())

    @property
    def source(self) -> str:
        return str(self.folder.files.root)

    def publish(self) -> None:
        # Imported here, since `status` and `why` would spend a third of their time on them.
        from surveyor.ledger import upgrade
        from surveyor.ledger.publisher import publish_ledger_here
        from surveyor.ledger.stamps import stamp_checkpoint
        from surveyor.search.indexing import erase_withdrawn
        from surveyor.site.publisher import publish_site

        data = self.folder.path
        with locked(data / "publish.lock"):
            publish_ledger_here(self.survey, data)
            if upgrade.is_needed(self.survey):
                upgrade.upgrade(self.survey)
                publish_ledger_here(self.survey, data)
            stamp_checkpoint(self.survey, patient=True)
            publish_site(self.survey)
            erase_withdrawn(self.folder.files, data)
        self.folder.files.clear_drafts()

    def index_for_search(self, seconds: float) -> None:
        """Index published pages for about this long. The next search does whatever is left."""
        from surveyor.search.indexing import catch_up

        catch_up(self.folder.files, self.folder.path, seconds=seconds)

    def dead_letters(self) -> None:
        return None
