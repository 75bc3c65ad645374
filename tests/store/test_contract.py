import pytest

from surveyor.crawler.runner import Agenda
from surveyor.store.folder import Folder
from surveyor.store.sqlite import SqliteTable
from surveyor.tlog.keys import KeyFile
from tests.store.contract import AwsContract, FilesContract, KeeperContract, QueueContract, TableContract


class StillAgenda(Agenda):
    def __init__(self):
        super().__init__(lambda: 0.0)

    def due(self):
        return [self.pop().to_message() for _ in iter(lambda: self.first()[0] <= 0, False)]


class TestEmbedded(TableContract, FilesContract, QueueContract, KeeperContract):
    @pytest.fixture
    def table(self, tmp_path):
        table = SqliteTable(tmp_path / "survey.db")
        yield table
        table.close()

    @pytest.fixture
    def files(self, tmp_path):
        return Folder(tmp_path / "public", tmp_path / "scratch")

    @pytest.fixture
    def queue(self):
        return StillAgenda()

    @pytest.fixture
    def keeper(self, tmp_path):
        return lambda: KeyFile(tmp_path / "signing-key")


class TestAws(AwsContract):
    """On moto."""
