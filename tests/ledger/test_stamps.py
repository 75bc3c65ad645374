"""Time stamps, from an authority that OpenSSL runs."""

import json
import shutil
import time
from contextlib import closing, suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import surveyor as api
from surveyor.clock import HOUR, epoch
from surveyor.entries import canonical
from surveyor.errors import ProofError
from surveyor.ledger import rfc3161, stamps
from surveyor.ledger.head import stamping_of
from surveyor.ledger.reader import OwnLog
from surveyor.tlog.checkpoint import b64
from surveyor.tlog.proof import Proof
from tests.ledger.authority import Authority
from tests.support.sites import page, words
from tests.support.surveys import JumpingClock, command

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


@pytest.fixture
def clock():
    return JumpingClock(time.time())


@pytest.fixture
def authority(tmp_path):
    with closing(Authority(tmp_path / "authority")) as made:
        yield made


@pytest.fixture
def docs(site):
    return site({"/": page("/a", "/b", "/c"), **{path: page(text=words(path)) for path in ("/a", "/b", "/c")}})


def key_of(public):
    return (public / "ledger/key").read_text().strip()


@pytest.mark.parametrize(("key", "chain"), [("ec", False), ("rsa", True)])
def test_a_crawl_is_stamped_whole_and_both_we_and_openssl_can_check_it(tmp_path, docs, key, chain):
    with closing(Authority(tmp_path / "authority", key, chain)) as authority:
        settings = f'seeds = ["{docs.url()}"]\ntimestamp_url = "{authority.url}"\n'
        (tmp_path / "my.toml").write_text(f"{settings}[limits]\ncooldown_seconds = 0\ntick_seconds = 0\n")
        assert command("crawl", "--config", "my.toml", cwd=tmp_path).returncode == 0
    public = tmp_path / "surveyor-data/public"
    size = int((public / "stamps/sizes").read_text())
    stem = public / f"stamps/{size}"
    assert len(authority.queries) == 1
    assert stem.with_suffix(".checkpoint").read_bytes() == (public / "ledger/checkpoint").read_bytes()
    assert b"OK" in authority.openssl(f"ts -verify -data {stem}.checkpoint -in {stem}.tsr -CAfile root.pem")
    assert not [path for path in public.rglob("*") if path.is_file() and b"private-path" in path.read_bytes()]
    (tmp_path / "receipt").write_text(command("receipt", docs.url("/c"), cwd=tmp_path).stdout, newline="\r\n")
    (tmp_path / "root.pem").write_text("\ufeff" + authority.root.read_text(), newline="\r\n")
    (tmp_path / "root.der").write_bytes(authority.openssl("x509 -in root.pem -outform DER"))
    verify = ("verify", "--receipt", "receipt", "--key", key_of(public))
    for root in ("root.pem", "root.der"):
        facts = json.loads(command(*verify, "--timestamp-root", root, "--json", cwd=tmp_path).stdout)
        assert facts["result"] == "verified" and -1 <= epoch(facts["stamped_at"]) - epoch(facts["read_at"]) < 600
    unchecked = json.loads(command(*verify, "--json", cwd=tmp_path).stdout)
    assert (unchecked["result"], unchecked["has_stamp"], unchecked["stamped_at"]) == ("verified", True, None)
    assert f"first {size} entries were stamped" in command("status", cwd=tmp_path).stdout


def test_stamps_are_hourly_and_a_receipt_has_the_first_that_covers_it(surveyor, docs, authority):
    surveyor.crawl(docs.url(), pages=1, timestamp_url=authority.url)
    first = OwnLog(surveyor.survey.files).size
    surveyor.crawl()
    corpus, key, root = api.open_data(surveyor.path), key_of(surveyor.public), authority.root.read_bytes()
    assert len(authority.queries) == 1
    corpus.tell = (told := []).append
    with pytest.raises(api.SurveyorError, match="carries no time stamp"):
        api.verify_receipt(corpus.receipt(docs.url("/c")), key, timestamp_root=root)
    assert "no time stamp yet" in told[0]
    for _ in range(2):  # the second time there is nothing new to stamp
        surveyor.clock.sleep(HOUR)
        surveyor.home.publish()
    receipts = [api.verify_receipt(corpus.receipt(docs.url(path)), key, timestamp_root=root) for path in ("/", "/c")]
    assert [receipt.ledger_size for receipt in receipts] == [first, OwnLog(surveyor.survey.files).size]
    assert len(authority.queries) == 2 and surveyor.audit() == []


def test_a_long_crawl_is_stamped_as_it_goes(surveyor, site, authority):
    paths = [f"/{n}" for n in range(300)]
    docs = site({"/": page(*paths), **{path: page(text=words(path)) for path in paths}})
    limits = {"cooldown_seconds": 30, "links_per_page": 300}
    surveyor.crawl(docs.url(), limits=limits, timestamp_url=authority.url)
    assert len(authority.queries) == 2
    # The tile of the first stamped checkpoint has since been filled, and its partial versions deleted.
    receipt, root = api.open_data(surveyor.path).receipt(docs.url()), authority.root.read_text()
    assert api.verify_receipt(receipt, key_of(surveyor.public), timestamp_root=root).ledger_size < 256


def flipped(reply):
    return reply[:-1] + bytes([reply[-1] ^ 1])


def backdated(reply):
    year = time.strftime("\x18\x0f%Y", time.gmtime()).encode()
    return reply.replace(year, b"\x18\x0f2001", 1)


LIES = {
    "answered 500": lambda authority, query: (500, b""),
    "answered 302": lambda authority, query: (302, b""),
    "not a time stamp": lambda authority, query: (200, b"<html>Welcome</html>"),
    "answer is not": lambda authority, query: (200, b""),
    "too large": lambda authority, query: (200, bytes(200_000)),
    "refused": lambda authority, query: (200, authority.reply(query, digests="sha512")),
    "something else": lambda authority, query: (200, authority.reply(rfc3161.request_for(b"other").as_bytes())),
    "else than was asked": lambda authority, query: (
        200,
        authority.reply(query[:-4] + flipped(query[-4:-3]) + query[-3:]),
    ),
    "not signed": lambda authority, query: (200, flipped(authority.reply(query))),
    "is not signed": lambda authority, query: (200, backdated(authority.reply(query))),
    "timeout": lambda authority, query: time.sleep(1.5) or (200, b""),
}


@pytest.mark.parametrize("trouble", LIES)
def test_an_authority_that_fails_or_lies_holds_nothing_up(surveyor, docs, authority, monkeypatch, trouble):
    honest, authority.answer = authority.answer, lambda query: LIES[trouble](authority, query)
    with monkeypatch.context() as patch:
        if trouble == "timeout":
            patch.setattr(stamps, "_TIMEOUT_SECONDS", 0.1)
        surveyor.crawl(docs.url(), timestamp_url=authority.url)
    surveyor.home.publish()
    assert len(surveyor.current()) == 4 and not (surveyor.public / "stamps").exists() and len(authority.queries) == 1
    assert trouble in stamping_of(surveyor.survey).summary
    authority.answer = honest
    surveyor.clock.sleep(HOUR)
    surveyor.home.publish()
    state = stamping_of(surveyor.survey)
    assert state.size == OwnLog(surveyor.survey.files).size and "behind ours" in state.trouble  # ours has jumped


def test_status_names_the_trouble_and_another_address_is_tried_at_once(surveyor, docs, authority):
    honest, authority.answer = authority.answer, lambda query: (404, b"")
    surveyor.crawl(docs.url(), timestamp_url=f"{authority.url}-mistyped")
    assert "it answered 404" in command("status", "--data", surveyor.path).stdout
    authority.answer = honest
    surveyor.crawl(docs.url(), timestamp_url=authority.url)
    facts = json.loads(command("status", "--json", "--data", surveyor.path).stdout)["timestamp"]
    assert facts["trouble"] is None and facts["size"] > 4


def test_no_stamp_but_its_own_checkpoints_under_that_root_is_accepted(surveyor, docs, authority, tmp_path):
    surveyor.crawl(docs.url(), timestamp_url=authority.url)
    corpus, file = api.open_data(surveyor.path), tmp_path / "receipt"
    receipt = corpus.receipt(docs.url())
    proof, (stored,) = Proof.decode(receipt), surveyor.public.glob("stamps/*.tsr")

    def exit_code(data, root=authority.root):
        file.write_bytes(data)
        return command(
            "verify", "--receipt", file, "--key", key_of(surveyor.public), "--timestamp-root", root
        ).returncode

    def with_stamp(reply):
        return replace(proof, extra=canonical(json.loads(proof.extra) | {"stamp": b64(reply)})).encode()

    other = authority.reply(rfc3161.request_for(b"other").as_bytes())
    assert [
        exit_code(with_stamp(each)) for each in (stored.read_bytes(), other, backdated(stored.read_bytes()), b"x")
    ] == [0, 3, 3, 3]
    with closing(Authority(tmp_path / "stranger")) as stranger:
        assert exit_code(receipt, stranger.root) == 3
    assert [exit_code(receipt, root) for root in (file, tmp_path / "missing")] == [2, 2]
    stored.unlink()
    told = []
    corpus.tell = told.append
    assert exit_code(corpus.receipt(docs.url())) == 1 and "no time stamp" in told[0]


@pytest.fixture(scope="module")
def stamped(tmp_path_factory):
    with closing(Authority(tmp_path_factory.mktemp("stamps") / "authority", chain=True)) as authority:
        request = rfc3161.request_for(b"note")
        return request, authority.reply(request.as_bytes()), rfc3161.load_roots(authority.root.read_bytes())


@given(st.integers(0, 1700), st.binary(min_size=1, max_size=3), st.booleans())
def test_no_edit_makes_a_stamp_say_another_time(stamped, at, written, cut):
    request, reply, roots = stamped
    edited = reply[:at] + written + reply[at + len(written) :] * (not cut)
    for check in (lambda data: rfc3161.accept(data, request), lambda data: rfc3161.verify(data, b"note", roots)):
        genuine = check(reply)
        with suppress(ProofError):
            assert check(edited) == genuine
