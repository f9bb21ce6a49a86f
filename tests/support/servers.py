"""A real Apache Kafka node and a real Redis, on loopback, for tests and benchmarks."""

import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization
from filelock import FileLock

HERE = Path(__file__).parent
JARS = HERE.parents[1] / ".cache" / "kafka"
PASSWORD = "a-test-password"


class MissingProgram(Exception):
    pass


def program(name, package):
    if path := shutil.which(name):
        return path
    raise MissingProgram(f"{name} is not installed; on Debian: apt-get install {package}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="a condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return result


class Certificates:
    def __init__(self, folder):
        authority = trustme.CA()
        self.ca, self.pem = folder / "ca.pem", folder / "identity.pem"
        authority.cert_pem.write_to_path(self.ca)
        identity = authority.issue_cert("127.0.0.1", "localhost", common_name="tester")
        key = serialization.load_pem_private_key(identity.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(  # The only form that Kafka reads.
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self.pem.write_bytes(pkcs8 + identity.cert_chain_pems[0].bytes())


class Server:
    process = None

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_until(self._is_up, 120, f"{self.command[0]} to start")
        return self

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Kafka(Server):
    """One KRaft node, with a plain, a mutual TLS and a SASL listener, and access control.

    The user `admin` may do anything, and `limited` only what a test grants.
    """

    def __init__(self, folder):
        self.folder = folder
        self.certificates = Certificates(folder)
        self.port, mutual, sasl, controller = (free_port() for _ in range(4))
        self.address, self.mutual_tls, self.sasl = (
            f"127.0.0.1:{port}" for port in (self.port, mutual, sasl)
        )
        security = "org.apache.kafka.common.security"
        listeners = f"PLAINTEXT://{self.address},SSL://{self.mutual_tls},SASL_SSL://{self.sasl}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 6000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 8_000_000,
            "log.cleaner.backoff.ms": 1000,
            "log.index.size.max.bytes": 100_000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificates.pem,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.ca,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{security}.plain.PlainLoginModule "
            f'required user_admin="{PASSWORD}" user_limited="{PASSWORD}";',
            "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{security}.oauthbearer."
            'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";',
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:admin;User:tester",
            "ssl.principal.mapping.rules": "RULE:.*CN=([^,]+).*/$1/,DEFAULT",
        }
        scram_users = []
        for bits in (256, 512):
            login = f"{security}.scram.ScramLoginModule required;"
            properties[f"listener.name.sasl_ssl.scram-sha-{bits}.sasl.jaas.config"] = login
            scram_users += ["--add-scram", f"SCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]"]
        config = folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        java = [program("java", "default-jre-headless"), "-Xmx512m", "-XX:+UseSerialGC"]
        java += ["-XX:TieredStopAtLevel=1", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        java += ["-cp", f"{_jars()}/*"]
        formatting = ["kafka.tools.StorageTool", "format", "-t", "emostream-test-cluster", "-c"]
        subprocess.run([*java, *formatting, config, *scram_users], check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", config]

    def restart(self):
        self.stop(signal.SIGTERM)
        self.start()


def _jars():
    with FileLock(JARS.with_suffix(".lock")):  # Tests run in two processes.
        if not JARS.exists():
            partial = JARS.with_suffix(".partial")
            fetch = [program("mvn", "maven"), "-q", "-B", "-f", HERE / "kafka-pom.xml"]
            subprocess.run(
                [*fetch, "dependency:copy-dependencies", f"-DoutputDirectory={partial}"], check=True
            )
            partial.rename(JARS)
    return JARS


class Redis(Server):
    def __init__(self, folder, secured=False):
        self.folder = folder
        self.port = free_port()
        self.url = f"redis{'s' if secured else ''}://127.0.0.1:{self.port}/0"
        self.command = [program("redis-server", "redis-server"), "--bind", "127.0.0.1"]
        self.command += [
            "--save",
            "",
            "--dir",
            folder,
            "--port",
            "0" if secured else str(self.port),
        ]
        if secured:
            self.certificates = Certificates(folder)
            self.command += ["--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self.command += ["--tls-cert-file", self.certificates.pem, "--requirepass", PASSWORD]
            self.command += ["--tls-key-file", self.certificates.pem]
