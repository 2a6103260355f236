import ssl
import subprocess

import pytest

from diffcut._common.errors import GuardError, UsageError
from diffcut._system.files import ENVS
from support.pypi_registry import Registry
from support.pypi_steps import recipe_for, resolve


@pytest.fixture
def private(home):
    """An index whose certificate, in cert.pem, no system trusts."""
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=index "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE "
        "-config plain.cnf"
    )
    (home / "plain.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
    subprocess.run(command.split(), cwd=home, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(home / "cert.pem", home / "key.pem")
    with Registry(home / "private", tls=tls) as registry:
        registry.publish("sdk", "1.0", {}, dependencies=["dep"])
        registry.publish("dep", "1.0", {})
        yield registry


@pytest.mark.parametrize("setting", [("PIP_CERT", "cert.pem"), ("PIP_TRUSTED_HOST", "127.0.0.1")])
def test_a_private_certificate(open_pypi, private, monkeypatch, installer, setting):
    with pytest.raises(GuardError, match="Cannot reach"):
        open_pypi(private.url, installer=installer).catalog("sdk")
    monkeypatch.setenv(*setting)
    pypi = open_pypi(private.url, installer=installer)
    assert resolve(pypi, recipe_for(pypi, "sdk", "1.0")).pins == {"dep": "1.0"}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("PIP_CERT", "gone.pem", "certificates"), ("PIP_PROXY", "ftp://me:w0rd@localhost", "proxy")],
)
def test_a_bad_setting(open_pypi, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    pypi = open_pypi("http://index.invalid/simple/")
    with pytest.raises(UsageError, match=message) as error:
        pypi.catalog("sdk")
    assert "w0rd" not in str(error.value)


def test_pips_cert_adds_to_the_usual_certificates(open_pypi, private, home, monkeypatch, installer):
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "cert.pem"))
    monkeypatch.setenv("PIP_CERT", str(ENVS / "placeholder.crt"))
    pypi = open_pypi(private.url, installer=installer)
    assert resolve(pypi, recipe_for(pypi, "sdk", "1.0")).pins == {"dep": "1.0"}
