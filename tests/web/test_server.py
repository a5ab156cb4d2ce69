import pytest

from wattsplit.settings.web import HttpSettings
from wattsplit_models.errors import InputError
from web.parts import TOKEN, serve

PRIVATE = ("/metrics", "/api/meters")


def test_the_operators_endpoints(history, http):
    with serve(history, ready=lambda: "not connected") as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert http.get(f"{server.url}/metrics").text == "wattsplit_up 1\n"
        assert http.get(f"{server.url}/healthz").status_code == 200
        ready = http.get(f"{server.url}/readyz")
        assert (ready.status_code, ready.text) == (503, "not connected\n")
        with pytest.raises(InputError, match="already in use"):
            serve(history, HttpSettings(port=server.port))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs http.token"),
        ({"host": ""}, "needs http.token"),
        ({"token": ""}, "16 or more"),
        ({"token": "short"}, "16 or more"),
        ({"token": TOKEN, "token_file": "token"}, "not both"),
    ],
)
def test_unsafe_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        HttpSettings(**settings).read_token()


def test_a_token_guards_all_data(history, http, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    with serve(history, HttpSettings(port=0, token_file=tmp_path / "token")) as server:

        def status(path, **headers):
            return http.get(server.url + path, headers=headers).status_code

        for path in PRIVATE:
            assert status(path) == 401
            assert status(path, authorization=f"Bearer {TOKEN[:-1]}") == 401
            assert status(path, authorization=b"Bearer \xe9") == 401
            assert status(path, authorization=f"Bearer {TOKEN}", host="pi.example") == 200
        assert [status(path) for path in ("/", "/static/main.js", "/healthz")] == [200] * 3
        assert status("/static/%2e%2e/settings.py") == 404


def test_other_names_and_other_sites_are_refused(history, http):
    with serve(history) as server:
        cases = [
            ({"host": "localhost:1"}, 200),
            ({"host": "[::1]:1"}, 200),
            ({"origin": server.url}, 200),
            ({"host": "site.example"}, 403),
            ({"host": "127.0.0.1.site.example"}, 403),
            ({"host": "site.example", "sec-fetch-site": "same-origin"}, 403),
            ({"origin": "http://site.example"}, 403),
            ({"origin": "null"}, 403),
            ({"sec-fetch-site": "cross-site"}, 403),
            ({"sec-fetch-site": "same-site"}, 403),
        ]
        for path in PRIVATE:
            answers = [http.get(server.url + path, headers=headers) for headers, _ in cases]
            assert [answer.status_code for answer in answers] == [status for _, status in cases]
        assert "frame-ancestors 'none'" in http.get(server.url).headers["content-security-policy"]


def test_a_write_must_be_small_json_from_this_site(history, http):
    with serve(history) as server:
        url = f"{server.url}/api/meters"
        assert http.post(url, json={}, headers={"origin": "http://site.example"}).status_code == 403
        assert http.post(url, data={"a": "form"}).status_code == 415
        assert http.post(url, json="x" * 70_000).status_code == 413
        assert http.post(url, json={}).status_code == 405  # past the guard
