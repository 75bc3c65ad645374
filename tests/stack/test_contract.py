from concurrent.futures import ThreadPoolExecutor

import pytest

from surveyor.clock import SystemClock
from surveyor.crawler.models import Text, text_row
from surveyor.crawler.survey import Survey
from surveyor.store.aws import Aws
from surveyor.store.records import read
from tests.store.contract import AwsContract


@pytest.fixture(scope="module")
def aws(emulator):
    return Aws(emulator.url)


class TestMinistack(AwsContract):
    @pytest.mark.parametrize("names", ["a", "ab"], ids=["single writes", "transactions"])
    def test_racing_edits_lose_no_write(self, table, names):
        def count(edit):
            for name in names:
                edit.put(Text(name, (edit.load(Text, text_row(name)) or Text(name, 0)).holders + 1))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: Survey(table, None, SystemClock()).atomically(count), range(24)))
        assert [read(table, Text, text_row(name)).holders for name in names] == [24] * len(names)
