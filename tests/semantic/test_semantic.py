"""The `semantic` extra with the real model. Run with `pytest tests/semantic`; the first run downloads 23 MB."""

import os
import subprocess
import sys

import pytest

from surveyor.search import semantic
from surveyor.search.index import mirror_file, opened
from surveyor.search.library import Library
from tests.support.corpus import found, index_pages
from tests.support.surveys import command, json_lines

PAGES = {
    "shutil": "# Trees\n\nRemove an entire directory and all of its contents.\n",
    "mail": "# Messages\n\nSend email through an SMTP server.\n",
    "time": "# Clocks\n\nSuspend the calling thread for a number of seconds.\n",
}
QUESTION = "wipe subfolders recursively"


@pytest.fixture(scope="session", autouse=True)
def model():
    """Downloaded by a process that is outside the tests' guard against leaving this machine."""
    unguarded = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(
        [sys.executable, "-c", "from surveyor.search import semantic; semantic._Model()"], env=unguarded, check=True
    )


@pytest.fixture
def data(surveyor):
    index_pages(surveyor.path, PAGES)
    return surveyor.path


def test_a_page_that_shares_no_word_with_the_question_is_found_with_no_request(data):
    assert found(data, QUESTION) == []
    (hit,) = json_lines(command("search", QUESTION, "--semantic", "--json", "--data", data).stdout)
    assert hit["url"] == "https://docs.example/shutil"


def test_phrases_and_filters_still_bind(data):
    assert found(data, f'{QUESTION} "smtp server"', semantic=True) == ["https://docs.example/mail"]
    assert found(data, QUESTION, "docs.example/time", semantic=True) == []


def test_embedding_shows_progress_and_resumes(data, monkeypatch):
    monkeypatch.setattr(semantic, "_PASSAGES_A_COMMIT", 1)
    told = []

    def interrupt(*step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Library(data).search(QUESTION, semantic=True, progress=interrupt)
    for _ in range(2):
        Library(data).search(QUESTION, semantic=True, progress=lambda *step: told.append(step))
    assert told == [("Embedding", 1, 2), ("Embedding", 2, 2)]


def test_an_erased_page_takes_its_vectors_off_the_disk_and_the_others_keep_theirs(data):
    assert found(data, QUESTION, semantic=True)
    with opened(path := mirror_file(data, "elsewhere")) as index:
        vector = next(index.vectors())[0].data[100:140]
        assert vector in path.read_bytes()
        with index.changing():
            index.erase("https://docs.example/shutil")
        assert index.pages_without_vectors() == []
    assert vector not in path.read_bytes()
    assert found(data, QUESTION, semantic=True) == []
    assert found(data, "pause execution briefly, sleep", semantic=True) == ["https://docs.example/time"]
