"""The SDK's OAuth client against the SDK's authorization and resource server, on loopback."""

import asyncio
import secrets
import time

import httpx2
import pytest
from mcp.client.oauth import AuthorizationRequiredError, BearerAuth, BrowserAuth, InMemoryOAuthStore, OAuthApp
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken
from mcp_support import execute_call, serve_app

from toolwire import MCP, ConfigError


class Shop:
    """A protected server, with an authorization server that approves every request."""

    def __init__(self):
        self.url = None
        self.clients = {}
        self.codes = {}
        self.access_tokens = {}
        self.refresh_tokens = {}
        self.order_count = 0

    def create_app(self, origin):
        self.url = f"{origin}/mcp"
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=True),
        )
        server = MCPServer("shop", auth=settings, auth_server_provider=self)
        server.add_tool(self.create_order)
        return server.streamable_http_app()

    def create_order(self) -> int:
        self.order_count += 1
        return self.order_count

    def issue_tokens(self, client_id):
        access_token = secrets.token_hex()
        refresh_token = secrets.token_hex()
        self.access_tokens[access_token] = AccessToken(token=access_token, client_id=client_id, scopes=[])
        self.refresh_tokens[refresh_token] = RefreshToken(token=refresh_token, client_id=client_id, scopes=[])
        return OAuthToken(access_token=access_token, refresh_token=refresh_token, expires_in=3600)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        fields = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        return self.issue_tokens(client.client_id)

    async def load_refresh_token(self, client, token):
        return self.refresh_tokens.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        return self.issue_tokens(client.client_id)

    async def load_access_token(self, token):
        return self.access_tokens.get(token)


@pytest.fixture
def shop():
    shop = Shop()
    with serve_app(shop.create_app):
        yield shop


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
def test_authorization_code_flow_and_token_refresh_run_each_call_once(shop, protocol):
    browser_tasks = []

    async def follow_redirects(url):
        async with httpx2.AsyncClient(follow_redirects=True) as browser:
            await browser.get(url)

    async def open_url(url):
        browser_tasks.append(asyncio.create_task(follow_redirects(url)))

    with MCP(shop.url, auth=BrowserAuth("test", open_url=open_url), protocol=protocol) as server:
        assert execute_call(server, "create_order").text == "1"
        shop.access_tokens.clear()
        assert execute_call(server, "create_order").text == "2"
    assert len(browser_tasks) == 1
    assert len(shop.access_tokens) == 1


def test_call_with_a_revoked_token_was_not_run(shop):
    token = shop.issue_tokens("client").access_token
    with MCP(shop.url, auth=BearerAuth(token)) as server:
        assert execute_call(server, "create_order").text == "1"
        shop.access_tokens.clear()
        result = execute_call(server, "create_order")
    assert "was not run" in result.text
    assert token not in result.text
    assert shop.order_count == 1


def test_missing_credentials_are_reported_with_the_status(shop):
    with pytest.raises(ConfigError, match="HTTP 401"), MCP(shop.url):
        pass


def test_required_authorization_is_the_cause_of_the_config_error(shop):
    app = OAuthApp("test", store=InMemoryOAuthStore(), redirect_uri="http://127.0.0.1/{issuer_hash}/callback")
    with pytest.raises(ConfigError) as raised, MCP(shop.url, auth=app.auth(shop.url, user_id="ada")):
        pass
    assert isinstance(raised.value.__cause__, AuthorizationRequiredError)
