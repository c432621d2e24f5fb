import httpx
import pytest

from accounts import users
from accounts.errors import Invalid
from accounts.models import User
from tests.support.api_client import Person


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic YTpi"}])
def test_a_request_without_a_valid_token_returns_401(site, headers):
    response = httpx.get(f"{site}/api/v1/me", headers=headers)
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert response.headers["Content-Type"] == "application/problem+json"


def test_a_token_is_returned_once_and_is_invalid_after_revocation(site, ann):
    created = ann.post("/tokens", name="phone")
    phone_client = Person(site, created["token"])
    assert phone_client.get("/me")["username"] == ann.actor.username
    token_page = ann.get("/tokens")
    assert [token["name"] for token in token_page["results"]] == ["tests", "phone"] and created["token"] not in str(
        token_page
    )
    ann.delete(f"/tokens/{created['id']}")
    assert phone_client.http.get("/me").status_code == 401


def test_an_inactive_user_gets_401(ann):
    User.objects.filter(pk=ann.actor.user_id).update(is_active=False)
    assert ann.http.get("/me").status_code == 401


def test_the_time_zone_can_be_changed_in_any_letter_case(ann):
    assert ann.patch("/me", timezone="asia/shanghai")["timezone"] == "Asia/Shanghai"
    assert ann.http.patch("/me", json={"timezone": "../etc/passwd"}).status_code == 400


@pytest.mark.parametrize("name", ["", "two words", "a/b", "x" * 151])
def test_an_invalid_username_is_rejected(name):
    with pytest.raises(Invalid):
        users.create_user(username=name)


def test_the_rate_limit_is_per_user(ann, bob, configure):
    configure(RATE_LIMIT=3)
    limited_response = next(r for r in (ann.http.get("/me") for _ in range(8)) if r.status_code != 200)
    assert limited_response.status_code == 429 and 0 < int(limited_response.headers["Retry-After"]) <= 60
    assert bob.http.get("/me").status_code == 200


def test_revoking_a_token_revokes_derived_credentials_and_is_audited(administrator, bob):
    first = administrator.create_token_client(name="first")
    third = (second := first.create_token_client()).create_token_client()
    gateway = second.post("/gateways", name="App")["token"]
    code = second.post(f"/spaces/{second.post('/spaces', name='Team')['id']}/invitations")["code"]
    administrator.delete(f"/tokens/{administrator.get('/tokens')['results'][1]['id']}")
    assert [client.get_status_code("GET", "/me") for client in (administrator, first, second, third)] == [
        200,
        401,
        401,
        401,
    ]
    assert bob.http.get(f"{bob.address}/v1/models", headers={"Authorization": f"Bearer {gateway}"}).status_code == 401
    assert bob.get_status_code("POST", "/invitations/accept", code=code) == 404
    actions = [event["action"] for event in administrator.get("/audit")["results"]]
    assert actions == ["token_revoked"] * 3 + ["token_created"] * 4
