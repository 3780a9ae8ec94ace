"""Whose request this is: by the Hub's sign-in on a Space, by Gradio's own login, or by a proxy's word."""

import re
from urllib.parse import urlsplit

import gradio as gr
from starlette.requests import Request

from leaderboard.common.settings import ACCOUNT, ANYONE, Settings, is_loopback
from leaderboard.hosting.service import STRANGER

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def _is_from_elsewhere(request: gr.Request) -> bool:
    """Return whether a proxy or a tunnel has brought a request to an app that listens on loopback."""
    host = urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname
    return not is_loopback(host or "") or any(name in request.headers for name in _PROXY_HEADERS)


def account_of(settings: Settings, request: gr.Request | None, profile: gr.OAuthProfile | None) -> str | None:
    """Return the visitor's account. Without one, it is None, or STRANGER for a visitor from another machine."""
    if settings.on_space:
        return profile.username if profile else None
    if request is None or settings.proxy_header == ANYONE:
        return None
    if settings.proxy_header:
        names = request.headers.getlist(settings.proxy_header)  # of two, one may be the visitor's own
        return names[0] if len(names) == 1 and re.fullmatch(ACCOUNT, names[0]) else None
    if settings.passwords:
        return request.username
    return STRANGER if _is_from_elsewhere(request) else None


def may_read(settings: Settings, request: Request) -> bool:
    """Return whether a request is past Gradio's login, which guards its own routes alone."""
    return not settings.passwords or any(cookie in request.app.tokens for cookie in request.cookies.values())
