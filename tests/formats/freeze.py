"""`python -m tests.formats.freeze N` packs a data folder as this release writes it into `N.tar.xz`.

Run it once for each new stored format, and never again for an old one. The signing key inside signs nothing else.
"""

import os
import sys
import tarfile
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from surveyor.crawler import withdrawal
from surveyor.http import urls
from surveyor.http.client import HttpClient
from tests.support.corpus import about, copy, published, revisit
from tests.support.sites import Answer, Site, redirect, robots
from tests.support.surveys import JumpingClock, Surveyor, command

HERE = Path(__file__).parent


def handbook(clock):
    """Its host name is in the texts of every frozen folder."""
    routes = {
        "/robots.txt": robots("User-agent: *\nDisallow: /private"),
        "/": about("zqalpaca", "/changed", "/moved", "/private", "/withdrawn", "/missing"),
        "/changed": about("zqbison"),
        "/moved": redirect("/target"),
        "/withdrawn": about("zqcamel"),
        "/missing": Answer(status=404),
        "/bookmark": about("zqdingo"),
    }
    return Site(routes, address="127.6.0.1", now=clock.now)


def unpack(name, folder, beside=HERE):
    with tarfile.open(beside / f"{name}.tar.xz") as archive:
        archive.extraction_filter = lambda member, path: member  # early 3.11 releases have no `filter` argument
        archive.extractall(folder)
    return folder / "data"


class Relocated(HttpClient):
    """A frozen folder names the address that its site had. This sends every request to where the site is now."""

    def __init__(self, clock, site):
        super().__init__(clock)
        self._site = site

    def get(self, request):
        return super().get(replace(request, url=self._site.url(urls.parts(request.url).target), private_ok=True))


def live_through(scratch):
    clock = JumpingClock(1_790_000_000.0)
    ours, theirs = Surveyor(scratch / "data", clock), Surveyor(scratch / "theirs", clock)
    with closing(handbook(clock)) as site, closing(Site({"/": about("zqeland")})) as other:
        ours.crawl(site.url())
        withdrawal.withdraw(ours.survey, site.url("/withdrawn"))
        site.routes["/changed"] = about("zqferret", "/later")
        revisit(ours)
        theirs.crawl(other.url())
        with published(theirs) as bucket:
            copy(ours.path, bucket.url())
        command("read", site.url("/bookmark"), "--data", ours.path, check=True)
    ours.survey.table.close()
    return ours.path


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "x:xz") as archive:
        os.environ["XDG_STATE_HOME"] = folder
        archive.add(live_through(Path(folder)), "data", filter=anonymous)
