"""A timestamp authority made with `openssl ts`, behind a loopback server."""

import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_KEYS = {"rsa": "rsa:2048", "ec": "ec -pkeyopt ec_paramgen_curve:P-256"}
_CONFIG = """[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = {digests}
ess_cert_id_alg = sha256
"""


class Authority:
    """`answer` turns a query into a status and a body, and may be replaced. `queries` are those that it was sent."""

    def __init__(self, folder, key="ec", chain=False):
        self.folder, self.root, self.queries, self._chain = folder, folder / "root.pem", [], chain
        folder.mkdir()
        new = "req -x509 -nodes -days 30 -newkey"
        self.openssl(f"{new} {_KEYS['ec']} -keyout root.key -out root.pem -subj /CN=Root")
        self.openssl(
            f"{new} {_KEYS[key]} -keyout signer.key -out signer.pem -subj /CN=Stamps -CA root.pem -CAkey root.key "
            "-addext extendedKeyUsage=critical,timeStamping -addext basicConstraints=CA:FALSE"
        )
        self.answer = lambda query: (200, self.reply(query))
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.headers["Content-Type"] == "application/timestamp-query"
                authority.queries.append(self.rfile.read(int(self.headers["Content-Length"])))
                status, body = authority.answer(authority.queries[-1])
                self.send_response(status)
                self.send_header("Content-Type", "application/timestamp-reply")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/private-path"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def openssl(self, arguments):
        return subprocess.run(["openssl", *arguments.split()], cwd=self.folder, check=True, capture_output=True).stdout

    def reply(self, query, digests="sha256"):
        (self.folder / "config").write_text(_CONFIG.format(digests=digests))
        (self.folder / "query").write_bytes(query)
        return self.openssl("ts -reply -config config -queryfile query" + " -chain root.pem" * self._chain)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
