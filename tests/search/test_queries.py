import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surveyor.errors import UsageError
from surveyor.search import matching
from surveyor.search.library import Library
from surveyor.search.query import MAX_QUERY_LENGTH, parse
from surveyor.search.snippets import finder_for
from tests.support.corpus import found, hits, index_pages

PAGES = {
    "balance": "# Accounts\n\nCall `eth_getBalance` for the funds of an account.\n",
    "code": "# Code\n\nCall `eth_getCode`. The sender of a msg is not named, nor is the fee or its base.\n",
    "fees": "# Fees\n\nEIP-1559 burns the base fee. Tokens follow ERC20.\n",
    "other-eip": "# Proposals\n\nEIP-4844 came 1559 days later.\n",
    "sender": "# Globals\n\n`msg.sender` is the caller.\n",
    "french": "# Réseau\n\nLe réseau décentralisé, et son café.\n",
    "chinese": "# 文档\n\n智能合约的部署方法。\n",
    "password": "# 帐户\n\n用户可以修改自己的密码。\n",
    "shell": "# 远程\n\nSSH 服务的配置。\n",
    "japanese": "# シェル\n\n環境変数を設定します。パスワードは不要です。\n",
    "german": "# Dateien\n\nDie Größe zählt.\n",
    "russian": "# Сеть\n\n Блоки проверяют.\n",
    "cpp": "# Bindings\n\nWrite it in C++ if you must.\n",
    "c": "# Extensions\n\nWrite it in C if you must.\n",
    "sql": "# Logic\n\nThe column is NOT NULL, near the end. Pass --data-dir to it. Indexes help.\n",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    index_pages(folder := tmp_path_factory.mktemp("data"), PAGES)
    return folder


def names(*arguments, **options):
    return [url.rpartition("/")[2] for url in found(*arguments, **options)]


@pytest.mark.parametrize(
    ("typed", "name", "shown"),
    [
        ("eth_getBalance", "balance", "eth_getBalance"),
        ("ETH_GETBALANCE()", "balance", "eth_getBalance"),
        ("getBalance", "balance", "getBalance"),
        ("EIP-1559", "fees", "EIP-1559"),
        ("eip1559", "fees", "EIP-1559"),
        ("ERC-20", "fees", "ERC20"),
        ("msg.sender", "sender", "msg.sender"),
        ('"base fee"', "fees", "base fee"),
        ("“base fee”", "fees", "base fee"),
        ("décentralisé", "french", "décentralisé"),
        ("DECENTRALISE", "french", "décentralisé"),
        ("cafe\u0301", "french", "café"),
        ("合约", "chinese", "合约"),
        ("如何修改密码", "password", "修改"),
        ("配置ssh", "shell", "SSH"),
        ("環境変数の設定", "japanese", "環境"),
        ("ﾊﾟｽﾜｰﾄﾞ", "japanese", "パスワー"),
        ("\uff33\uff33\uff28", "shell", "SSH"),
        ("GRÖSSE", "german", "Größe"),
        ("блоки", "russian", "Блоки"),
        ("c++", "cpp", "C++"),
        ("NOT NULL", "sql", "NOT"),
        ("NEAR(", "sql", "near"),
        ("--data-dir", "sql", "data-dir"),
        ("index", "sql", "Indexes"),
        ('\ufeff  burns "\r\n', "fees", "burns"),
    ],
)
def test_documentation_queries_work_as_typed(data, typed, name, shown):
    hit, *others = hits(data, typed)
    assert bool(others) == (typed == "NOT NULL")  # any one of several words may match
    assert hit.url == f"https://docs.example/{name}"
    assert next(piece.text for piece in hit.pieces if piece.matched) == shown


def test_words_together_rank_above_words_apart(data):
    assert names(data, "base fee") == ["fees", "code"]


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"\"'*^:(){}+-,\\\0 “", "AND", "OR", "NOT", "NEAR", "title:", "site:", "fee", "\udc80"])
        | st.text(max_size=3)
    ).map("".join)
)
def test_no_query_is_a_syntax_error(data, typed):
    assert set(names(data, typed, limit=20)) <= set(PAGES)


def test_an_overlong_query_or_a_bad_host_is_refused():
    with pytest.raises(UsageError, match="2,000 characters"):
        parse("a" * (MAX_QUERY_LENGTH + 1))
    with pytest.raises(UsageError, match="100 words"):
        parse(f'"{"the " * 101}"')
    with pytest.raises(UsageError, match="not a host name"):
        parse("fee", "not a host")


def test_a_title_outranks_a_heading_which_outranks_the_text(tmp_path):
    filler = "Other words stand here. " * 20
    pages = {
        "text": f"# Alpha\n\n{filler} Staking, staking and more staking.\n",
        "heading": f"# Beta\n\n{filler}\n\n## Staking rules\n\n{filler}\n",
        "long-title": f"# Staking on many other networks\n\n{filler}\n",
        "title": f"# 4.2. Staking\n\n{filler * 5}\n",
    }
    index_pages(tmp_path, pages)
    assert names(tmp_path, "staking") == ["title", "long-title", "heading", "text"]


def test_titles_and_headings_are_found_beyond_the_window_of_a_common_word(tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "WINDOW", 5)
    monkeypatch.setattr(matching, "BUDGET", 5)
    pages = {str(n): f"# Page {n}\n\nA block is made, and the block is sent.\n" for n in range(30)}
    index_pages(tmp_path, pages | {"heading": "# Late\n\n## The block\n\nText.\n", "title": "# The block\n\nText.\n"})
    for typed in ("the block", '"the block"', "block"):
        assert names(tmp_path, typed)[:2] == ["title", "heading"]


def test_the_host_filter_takes_in_subdomains_and_nothing_else(tmp_path):
    hosts = ["a.example", "docs.a.example:8443", "nota.example", "a.example.org"]
    index_pages(tmp_path, {f"https://{host}/": f"# Gas\n\nOn {host}, unlike a.example.\n" for host in hosts})
    both = ["https://a.example/", "https://docs.a.example:8443/"]
    assert sorted(found(tmp_path, "gas", "a.example")) == sorted(found(tmp_path, "site:A.example gas")) == both
    assert found(tmp_path, "gas", " HTTPS://Docs.A.Example/ ") == both[1:]


def test_one_text_at_several_urls_is_one_hit(tmp_path):
    index_pages(tmp_path, {"guide/index.html": "# Gas\n", "guide/": "# Gas\n"})
    (hit,) = hits(tmp_path, "gas")
    assert hit.url == "https://docs.example/guide/"
    assert hit.copies == [("https://docs.example/guide/index.html", "elsewhere", hit.sha256)]


def test_pages_of_results_neither_overlap_nor_skip(tmp_path):
    index_pages(tmp_path, {str(n): f"# Page {n}\n\n{'gas ' * (n % 7 + 1)}\n" for n in range(175)})
    pages = [Library(tmp_path).search("gas", limit=50, offset=offset) for offset in range(0, 200, 50)]
    assert [page.more for page in pages] == [True, True, True, False]
    assert [hit.url for page in pages for hit in page.hits] == found(tmp_path, "gas", limit=200)
    assert sum(len(page.hits) for page in pages) == 175


def test_a_snippet_shows_where_the_words_come_together():
    text = (
        "# T\n\nThe nonce is first. "
        + "Filler nonce. " * 99
        + "Filler words. " * 9
        + "A nonce prevents replay. "
        + "More filler. " * 99
    )
    pieces = finder_for(parse("replay nonce").terms, [text]).snippet(text)
    assert [piece.text for piece in pieces if piece.matched] == ["nonce", "replay"]
    assert len("".join(piece.text for piece in pieces)) < 230


@given(st.text("aİß é合c+#_\n"), st.text("aİß é合c+#_", max_size=8))
def test_marking_changes_no_character(text, typed):
    assert "".join(piece.text for piece in finder_for(parse(typed).terms, [text]).marked(text)) == text


@pytest.mark.parametrize("run", ["-", "->", ".", "("])
def test_a_long_run_of_signs_is_no_name(data, run):
    """A pattern that backtracks would take minutes over these."""
    typed = f"fee{run * 990} burns"
    assert parse(typed).name is None and names(data, typed)[0] == "fees"
