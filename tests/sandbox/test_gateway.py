"""What the proxy of a build passes on, and to whom it adds a login."""

from http.client import HTTPConnection

import httpx2
import pytest

from diffcut._sandbox.destinations import Destinations, RefusedError
from diffcut._sandbox.gateway import Gateway
from diffcut._system.http_client import Network
from support.npm_registry import Registry

TOKEN = "dummy0Token1Of2The3User"


@pytest.fixture
def gateway():
    with Gateway(Destinations((), is_confined=True), lambda _: Network()).serving() as serving:
        yield serving


@pytest.fixture
def build(gateway):
    with httpx2.Client(proxy=gateway.url, trust_env=False) as client:
        yield client


@pytest.fixture
def server(tmp_path):
    with Registry(tmp_path, failing=b"a page") as registry:
        yield registry


def test_a_login_goes_only_to_the_registrys_pages_and_to_package_files(gateway, build, server):
    seen = gateway.destinations.admit(f"{server.url}npm/", f"Bearer {TOKEN}")
    paths = "npm/sdk", "files/sdk.tgz", "api/users", "npm-admin/", "npm/%2e%2e/api/users"
    assert [build.get(server.url + path).text for path in paths] == ["a page"] * 5
    logins = ["authorization" in request.headers for request in server.requests]
    assert (seen, logins) == (f"{server.url}npm/", [True, True, False, False, False])


def test_a_build_cannot_publish_with_the_login(gateway, build, server):
    gateway.destinations.admit(server.url, f"Bearer {TOKEN}")
    answers = [build.request(verb, f"{server.url}sdk") for verb in ("PUT", "POST", "DELETE")]
    assert ([each.status_code for each in answers], server.requests) == ([403] * 3, [])


def test_a_page_that_repeats_the_login_is_passed_on_without_it(gateway, build, server):
    gateway.destinations.admit(server.url, f"Bearer {TOKEN}")
    server.failing = f"You sent {TOKEN}.".encode()
    assert build.get(f"{server.url}sdk").text == "You sent ****."


@pytest.mark.parametrize("place", [f"{TOKEN}/npm/", f"npm/?token={TOKEN}"])
def test_a_token_in_the_address_goes_back_only_to_its_registry(gateway, build, server, place):
    seen = gateway.destinations.admit(server.url + place)
    server.failing = f"See {server.url}{place}".encode()
    assert TOKEN not in seen
    assert build.get(seen).text == f"See {seen}"
    assert server.requests[0].path == f"/{place}"
    elsewhere = seen.replace(server.url, "https://other.example/")
    assert gateway.destinations.revealed(elsewhere) == elsewhere


@pytest.mark.parametrize("start", ["", "http://registry.example:443", "@registry.example"])
def test_a_request_in_a_tunnel_goes_to_the_tunnels_server(gateway, server, start):
    url = httpx2.URL(gateway.destinations.admit(server.url))
    tunnel = HTTPConnection(*gateway.server_address)
    tunnel.set_tunnel(url.host, url.port, {"proxy-authorization": gateway.login})
    tunnel.request("GET", f"{start}/npm/sdk")
    assert tunnel.getresponse().read() == b"a page"
    tunnel.close()
    assert [request.path for request in server.requests] == ["/npm/sdk"]


def test_another_user_of_the_machine_cannot_use_it(gateway, server):
    gateway.destinations.admit(server.url, f"Bearer {TOKEN}")
    proxy = f"http://{gateway.url.partition('@')[2]}"
    assert httpx2.get(server.url, proxy=proxy, trust_env=False).status_code == 407
    assert server.requests == []


@pytest.mark.parametrize(
    "address", ["127.0.0.2", "10.1.2.3", "192.168.0.9", "169.254.0.9", "::1", "::ffff:10.0.0.1"]
)
def test_an_address_that_is_not_on_the_internet_must_be_named(address):
    """This only asks the rule, and connects nowhere."""
    url = httpx2.URL("https://files.example:8443/x")
    with pytest.raises(RefusedError, match=r"give --allow-host files\.example:8443"):
        Destinations((), is_confined=True).check_address(url, address)
    for hosts in (["files.example"], ["FILES.example:8443"]):
        Destinations(hosts, is_confined=True).check_address(url, address)
    Destinations((), is_confined=True).check_address(url, "198.51.100.7")
