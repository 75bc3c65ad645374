"""A real `sam build` of a copy of the checkout, and a real `sam deploy` of it to ministack on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
from botocore.config import Config

from surveyor.aws.wiring import Wiring
from surveyor.crawler.models import TICK
from tests.store.aws_stores import DUMMY_ACCOUNT, ROOT
from tests.support.startup.loopback_only import LOG_VARIABLE

SAM = ROOT / ".venv-sam"
EMULATOR = ROOT / ".venv-emulator"
AWS_CLI = ROOT / ".venv-awscli"
UNVISITED = "http://127.0.0.1:9/"  # a seed for builds that are never run
_TOOLS = ("bash", "sh", "make", "cp", "rm", "cat", "touch", "dirname", "uname")
_INDEX_VARIABLES = ("PIP_", "SSL_CERT_", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    until = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < until, f"{seconds} s passed in waiting"
        time.sleep(0.2)
    return found


def anonymous(url, method="GET", data=None):
    """Status, headers and body of a request that bears no credentials."""
    try:
        with _DIRECT.open(urllib.request.Request(url, data, method=method), timeout=120) as reply:
            return reply.status, reply.headers, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.headers, error.read()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, port, log, **options):
    """Runs a server until the block ends, then ends it with all that it started."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **options)
    try:
        wait_for(lambda: process.poll() is not None or _listens(port))
        assert process.poll() is None, log.read_text()
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _without_aws():
    return {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "SAM_"))}


class Emulator:
    def __init__(self, port, log):
        self.log = log
        self.url = f"http://127.0.0.1:{port}"
        self.variables = DUMMY_ACCOUNT | {"AWS_ENDPOINT_URL": self.url}
        self._session = boto3.Session("test", "test", region_name=DUMMY_ACCOUNT["AWS_DEFAULT_REGION"])

    @property
    def environment(self):
        return _without_aws() | self.variables | {"NO_PROXY": "*", "no_proxy": "*"}

    def client(self, service):
        config = Config(read_timeout=200, proxies={}, retries={"total_max_attempts": 1})
        return self._session.client(service, endpoint_url=self.url, config=config)

    def client_of(self, role, service):
        """A client with the rights of one of the stack's own roles, which is first made to trust this account."""
        trust = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "sts:*"}]}
        self.client("iam").update_assume_role_policy(RoleName=role.rpartition("/")[2], PolicyDocument=json.dumps(trust))
        keys = self.client("sts").assume_role(RoleArn=role, RoleSessionName="test")["Credentials"]
        session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], "us-east-1")
        return session.client(service, endpoint_url=self.url, config=Config(proxies={}))


@contextmanager
def ministack(folder):
    """With IAM enforced."""
    assert (EMULATOR / "bin/ministack").exists(), "the tools are missing: run `.ci/stack --install`"
    emulator = Emulator(port := free_port(), folder / "ministack.log")
    options = {
        "AUTH": "true",
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "GATEWAY_PORT": str(port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "TMPDIR": str(folder),  # it unpacks the layer once for each concurrent function
    }
    with serving([EMULATOR / "bin/ministack"], port, emulator.log, env=emulator.environment | options):
        yield emulator


def _index_variables():
    """What pip needs to reach its index from this machine, and nothing else."""
    variables = {name: value for name, value in os.environ.items() if name.upper().startswith(_INDEX_VARIABLES)}
    if (own := Path.home() / ".config/pip/pip.conf").exists():
        variables.setdefault("PIP_CONFIG_FILE", str(own))
    direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy") or os.environ.get("NO_PROXY")]))
    return variables | {"NO_PROXY": direct, "no_proxy": direct}


def guard_variables():
    """They keep a Python process from leaving this machine, and give it nothing of the product's."""
    return {name: os.environ[name] for name in ("PYTHONPATH", LOG_VARIABLE) if LOG_VARIABLE in os.environ}


def _git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=True).stdout


class Checkout:
    """A clean clone on a newcomer's machine: an empty home, a few tools, and a `python3` with no package, not even pip.

    It holds the files that git knows, as they are now or at `commit`. It lacks surveyor.toml, which names real sites.
    """

    def __init__(self, folder, emulator, python=sys.executable, commit=None):
        self.path, self.home, self.emulator = folder / "clone", folder / "home", emulator
        self.built = self.path / ".aws-sam/build"
        self.check_out(commit)
        (tools := self.home / "bin").mkdir(parents=True)
        for tool in (SAM / "bin/sam", *map(Path, map(shutil.which, _TOOLS))):
            (tools / tool.name).symlink_to(tool)
        # For SQS, version 1 of the AWS CLI ignores AWS_ENDPOINT_URL and would call AWS itself.
        (tools / "aws").write_text(f'#!/bin/sh\nexec "{AWS_CLI}/bin/aws" --endpoint-url {emulator.url} "$@"\n')
        (tools / "aws").chmod(0o755)
        subprocess.run([python, "-m", "venv", "--without-pip", self.home / "python"], check=True)
        (self.home / ".aws-sam").mkdir()
        (self.home / ".aws-sam/metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))  # or SAM asks
        self.environment = {
            **emulator.variables,
            **_index_variables(),
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, (self.home / "python/bin", tools))),
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "1",
        }

    def check_out(self, commit=None):
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        if commit:
            subprocess.run(["tar", "-x", "-C", self.path], input=_git("archive", commit), check=True)
        else:
            for name in _git("ls-files", "-z", "--cached", "--others", "--exclude-standard").decode().split("\0"):
                if (ROOT / name).is_file():
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(ROOT / name, self.path / name)
        (self.path / "surveyor.toml").unlink()

    def configure(self, seeds, more="", **limits):
        lines = [f"seeds = {json.dumps(seeds)}", more, "[limits]", *(f"{key} = {n}" for key, n in limits.items())]
        (self.path / "surveyor.toml").write_text("\n".join(lines))

    def edit_template(self, old, new):
        template = self.path / "template.yaml"
        assert old in template.read_text()
        template.write_text(template.read_text().replace(old, new))

    def run(self, *command, check=True, **variables):
        done = subprocess.run(
            command,
            cwd=self.path,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert not (check and done.returncode), done.stdout
        return done

    def sam(self, *arguments, check=True):
        return self.run("sam", *arguments, check=check, **guard_variables())

    def build(self, *resource, check=True, **variables):
        """It runs without the guard, since pip has to reach its index."""
        return self.run("sam", "build", *resource, check=check, **variables)

    def deploy(self, name, **parameters):
        """Paused unless asked otherwise, so that a test decides when a tick comes."""
        parameters = {"EmulatorUrl": self.emulator.url, "Paused": "all"} | parameters
        self.sam("deploy", "--stack-name", name, "--parameter-overrides", *(f"{k}={v}" for k, v in parameters.items()))
        return Stack(name, self.emulator)


class Stack:
    def __init__(self, name, emulator):
        self.name, self.emulator = name, emulator
        self._lambda, self._sqs = emulator.client("lambda"), emulator.client("sqs")
        (described,) = emulator.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in described["Outputs"]}
        self.url = self.outputs["PublicUrl"]
        self.variables = self.configuration("Planner")["Environment"]["Variables"]

    def wiring(self):
        """Its clients take the dummy account from the environment."""
        return Wiring(**{name.lower(): value for name, value in self.variables.items()})

    def configuration(self, function):
        return self._lambda.get_function_configuration(FunctionName=self.outputs[f"{function}Function"])

    def invoke(self, function, event=None):
        event = json.dumps(event) if event else (ROOT / "events/tick.json").read_text()
        reply = self._lambda.invoke(FunctionName=self.outputs[f"{function}Function"], Payload=event)
        result = json.loads(reply["Payload"].read())
        assert "FunctionError" not in reply, result
        return result

    def send(self, body):
        self._sqs.send_message(QueueUrl=self.outputs["QueueUrl"], MessageBody=body)

    def messages(self, queue="QueueUrl"):
        """Waiting, delayed or with a fetcher."""
        values = self._sqs.get_queue_attributes(QueueUrl=self.outputs[queue], AttributeNames=["All"])["Attributes"]
        return sum(int(value) for name, value in values.items() if name.startswith("ApproximateNumberOfMessages"))

    def drain(self):
        wait_for(lambda: not self.messages(), 150)

    def tick(self):
        """The next tick, without waiting three minutes for it: the planner is made to forget the last."""
        self.wiring().survey().table.discard([TICK])
        result = self.invoke("Planner")
        self.drain()
        return result
